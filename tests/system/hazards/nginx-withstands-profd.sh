#!/usr/bin/env bash
# nginx answers every request across a reload, and one attach covers its old and new workers.
# shellcheck source=tests/system/hazards/servers.sh
. "$SRCDIR/tests/system/hazards/servers.sh"

need nginx wrk curl
port=$(free_port)
cat >nginx.conf <<TEXT
daemon off;
pid nginx.pid;
error_log nginx-errors.log warn;
worker_processes 2;
events {}
http {
	access_log off;
	# A reload closes idle connections, which wrk would count as errors.
	keepalive_timeout 0;
	$(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
	server { listen 127.0.0.1:$port; root $work; }
}
TEXT
head -c 20000 /dev/zero >index.html
server=(nginx -p "$work" -e nginx-errors.log -c nginx.conf)

load() {
	{ sleep $((seconds / 2)) && kill -HUP "$(<nginx.pid)"; } &
	http_load "http://127.0.0.1:$port/" && wait $!
}

shut_down() { kill -QUIT "$(<nginx.pid)"; }

withstands nginx 2
[ ! -s nginx-errors.log ] || fail "nginx complained"
