#!/usr/bin/env bash
# Catching a running thread of a Go program never swallows one of the runtime's own SIGURGs, which would hang it.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"

start_daemon
spawn "$targets/hazards/preempted" >target.log
target=$spawned
wait_until grep -qx ready target.log
has_answered() { [ "$(grep -c alive target.log)" = "$1" ]; }
for ((cycle = 1; cycle <= ${CYCLES:-25}; cycle++)); do
	profctl attach --quiet --duration "$((150 * ${HAZARD_SLOWNESS:-1}))ms" "$target"
	kill -USR1 "$target"
	wait_until has_answered "$cycle"
done
assert_sql "SELECT count(DISTINCT tid) >= 3 FROM samples WHERE count > 0"
