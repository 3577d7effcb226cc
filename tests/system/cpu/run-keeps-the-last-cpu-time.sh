#!/usr/bin/env bash
# However late the daemon learns that a command has ended, and however long the exit takes, it can still read what the
# kernel charged for it.
# shellcheck source=tests/system/cpu/lib.sh
. "$SRCDIR/tests/system/cpu/lib.sh"
start_daemon

mkfifo go
# shellcheck disable=SC2016
spawn profctl run --quiet --sampler agent -- sh -c 'echo $$ >pid; read -r _ <go; "$0" fork 5 100 >out; exit 7' "$targets/per_request"
wait_until sql_true 'SELECT count(*) = 1 FROM recordings'
wait_until test -s pid
kill -STOP "$daemon"
echo >go
has_ended() { ! grep -qs '^State:.[^Z]' "/proc/$(<pid)/status"; }
wait_until has_ended
kill -CONT "$daemon"
assert_status 7 wait "$spawned"
assert_between "$(sql "SELECT total(weight) / $(awk '/^charged/ { print $2 }' out) FROM samples")" 0.95 1.1 \
	"stored over charged CPU time"
[ ! -e "/proc/$(<pid)" ] || fail "the command was left as a zombie"

# Each of these spends a third of its time in its exit, where it has no memory any more. The times include profctl's own.
TIMEFORMAT='%3U + %3S'
for sampler in agent auto perf; do
	[ $sampler != perf ] || can_use_perf_events || { skip_part "perf events are not permitted" && continue; }
	{ time profctl run --quiet --sampler $sampler --service slow-$sampler -- "$targets/elusive" exits 2>run.log; } 2>charged
	assert_between "$(sql "SELECT total(weight) / 1e9 / ($(<charged)) FROM samples WHERE service = 'slow-$sampler'")" 0.93 1.01 \
		"$sampler: stored over charged CPU time, with a slow exit"
	assert_sql "SELECT group_concat(end_reason) = 'exit' FROM recordings WHERE service = 'slow-$sampler'"
done
