#!/usr/bin/env bash
# A task that does not end shows while it hangs, even one begun before the attach; its waits carry labels and scopes.
# shellcheck source=tests/system/sdk/lib.sh
. "$SRCDIR/tests/system/sdk/lib.sh"

start_daemon
start_waiting hang
profctl attach --clock wall --stalls 100ms "$target"
wait_until sql_true "SELECT duration_ns > 1e9 FROM stalls WHERE name = 'hanging' AND labels ->> 'user' = '7'"
wait_until sql_true "SELECT count(*) > 0 FROM stall_samples JOIN stacks ON id = stack_id
	WHERE state = 'read' AND folded LIKE '%;main;hang;reading;%'"
assert_equal "$(profctl stalls --format json | jq '.[0].running')" true
wait_until sql_true "SELECT count(*) > 0 FROM samples JOIN stacks ON id = stack_id
	WHERE kind = 'wait' AND labels ->> 'user' = '7' AND folded LIKE '%;hang;reading;%'"
echo >&7
has_ended() { [ "$(profctl stalls --format json | jq '.[0].running')" = false ]; }
wait_until has_ended
assert_sql "SELECT count(*) = 1 FROM stalls"
