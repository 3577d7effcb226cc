#!/usr/bin/env bash
# What the calls of <profd.h> cost, while nothing records and while recording with --stalls.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"

start_daemon
start_gaps idle "$targets/sdk-cost"
start_gaps recorded "$targets/sdk-cost"
profctl attach --stalls 100ms "${pid_of[recorded]}" 2>/dev/null
for ((round = 0; round < ${ROUNDS:-9}; round++)); do
	for variant in idle recorded; do
		ask $variant "" | awk -v to=$variant '{ print $1 >>to ".scope"; print $2 >>to ".task"; print $3 >>to ".label"; print $4 >>to ".count" }'
	done
done
profctl detach --all 2>/dev/null
assert_sql "SELECT sum(value) > 0 FROM markers"
for call in scope task label count; do
	echo "A $call, in ns: $(spread "idle.$call") while nothing records, $(spread "recorded.$call") while recording"
done
