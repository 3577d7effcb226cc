#!/usr/bin/env bash
# redis counts every command, and the snapshots that its children write meanwhile are whole.
# shellcheck source=tests/system/hazards/servers.sh
. "$SRCDIR/tests/system/hazards/servers.sh"

need redis-server redis-benchmark redis-check-rdb
server=(redis-server --port 0 --unixsocket redis.socket --save '' --dir "$work")
cli() { redis-cli -s redis.socket "$@"; }

is_serving() { [ "$(cli ping)" = PONG ]; }
has_saved() { [[ $(cli info persistence) == *rdb_bgsave_in_progress:0* ]]; }

load() {
	local end=$((SECONDS + seconds)) sent=0
	cli del counter >/dev/null
	while [ "$SECONDS" -le "$end" ]; do
		redis-benchmark -s redis.socket -q -n 50000 -P 16 -r 100000 -t set >/dev/null || return
		[ "$(cli bgsave)" = 'Background saving started' ] || return
		redis-benchmark -s redis.socket -q -n 10000 incr counter >/dev/null || return
		sent=$((sent + 10000))
		wait_until has_saved
		[[ $(cli info persistence) == *rdb_last_bgsave_status:ok* ]] && redis-check-rdb dump.rdb >/dev/null || return
	done
	[ "$(cli get counter)" = "$sent" ]
}

shut_down() { cli shutdown nosave; }

withstands redis 1
