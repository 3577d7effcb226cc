#!/usr/bin/env bash
# Malformed, oversized, idle and hasty clients are answered or dropped, and hold up nobody.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
start_daemon
start_target steady
python3 "$SRCDIR/tests/system/service/clients.py" "$daemon" "$target"
wait_until daemon_answers
assert_sql 'SELECT count(*) = 0 FROM recordings'
stop_daemon
