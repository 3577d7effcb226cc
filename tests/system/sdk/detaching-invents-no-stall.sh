#!/usr/bin/env bash
# A program stops timing its tasks as a recording ends. Those tasks must not pass for ones that began before it.
# shellcheck source=tests/system/sdk/lib.sh
. "$SRCDIR/tests/system/sdk/lib.sh"

start_daemon
start_waiting serve
profctl attach --stalls 2s "$target"
echo >&7
# Counters are stored at most every 1.5 s, so by then the recording has lasted longer than a stall.
wait_until sql_true "SELECT count(*) >= 3 FROM markers WHERE name = 'requests'"
profctl detach "$target"
assert_equal "$(sql "SELECT count(*) FROM stalls WHERE running")" 0 "stalls that outlast the recording"
