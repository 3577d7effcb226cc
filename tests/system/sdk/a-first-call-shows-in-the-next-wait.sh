#!/usr/bin/env bash
# A thread that blocks right after its process's first call has its task and labels, and keeps them if profd dies.
# shellcheck source=tests/system/sdk/lib.sh
. "$SRCDIR/tests/system/sdk/lib.sh"

start_daemon
start_waiting late
profctl attach --clock wall --stalls 100ms "$target"
echo >&7
wait_until sql_true "SELECT duration_ns > 2e9 FROM stalls WHERE name = 'hanging' AND labels ->> 'user' = '7'"
kill -KILL "$daemon"
wait "$daemon" || true
kill "$target"
start_daemon
wait_until sql_true "SELECT ended IS NOT NULL FROM recordings WHERE id = 1"
assert_sql "SELECT running FROM stalls WHERE recording_id = 1"
assert_between "$(sql "SELECT sum(weight) / 1e9 / (SELECT ended - started FROM recordings WHERE id = 1) FROM samples
	WHERE recording_id = 1 AND kind = 'wait'")" 0 1.05 "waits over the length of the recording"
