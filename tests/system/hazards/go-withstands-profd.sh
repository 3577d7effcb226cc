#!/usr/bin/env bash
# A Go server still preempts its goroutines with SIGURG, and its own profiler still works.
# shellcheck source=tests/system/hazards/servers.sh
. "$SRCDIR/tests/system/hazards/servers.sh"

use_test_server "$hazards/server"

load() {
	get "/profile?seconds=$seconds" >own.pprof &
	http_load "http://127.0.0.1:$port/" && wait $! && zcat own.pprof | grep -a main.digest >/dev/null
}

withstands go 1
