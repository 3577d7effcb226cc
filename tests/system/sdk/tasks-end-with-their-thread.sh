#!/usr/bin/env bash
# A task that is never ended lasts as long as its thread was seen in it: no longer, and hardly less.
# shellcheck source=tests/system/sdk/lib.sh
. "$SRCDIR/tests/system/sdk/lib.sh"

start_daemon
start_waiting cut-off
profctl attach --stalls 900ms "$target"
echo >&7
wait_until sql_true "SELECT ended IS NOT NULL FROM recordings"
profctl stalls
assert_equal "$(sql "SELECT name, running FROM stalls")" 'killed|0'
stop_daemon
