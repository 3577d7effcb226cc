#!/usr/bin/env bash
# Among thousands of fast tasks the three slow ones are kept, each with its cause on top.
# shellcheck source=tests/system/sdk/lib.sh
. "$SRCDIR/tests/system/sdk/lib.sh"

top_of() {
	sql "SELECT kind, state, folded FROM stall_samples JOIN stalls s ON s.id = stall_id JOIN stacks k ON k.id = stack_id
		WHERE labels ->> 'cause' = '$1' AND state IS NOT 'runnable' GROUP BY 1, 2, 3 ORDER BY sum(weight) DESC LIMIT 1"
}

profctl run --quiet --stalls 1s --stalls-only -- "$targets/sdk" tasks
profctl stalls
assert_equal "$(sql "SELECT name, labels ->> 'cause' FROM stalls ORDER BY time" | paste -sd' ')" "slow|cpu slow|sleep slow|lock"
assert_equal "$(profctl stalls --thread sdk --format json | jq length)" 3 "stalls chosen by the name of their thread"
assert_equal "$(profctl timeline --format json 2>timeline.err | jq length)" 0 "rows that would call it idle"
grep stalls-only timeline.err || fail "timeline does not say why it is empty"
top_of cpu | grep -E '^cpu\|\|.*;slow_task;burn;spin$'
top_of sleep | grep -E '^wait\|clock_nanosleep\|.*;slow_task;usleep;'
top_of lock | grep -E '^wait\|futex\|.*;slow_task;.*mutex_lock'
for cause in cpu sleep lock; do
	assert_between "$(sql "SELECT 1.0 * sum(weight) / duration_ns FROM stall_samples JOIN stalls ON id = stall_id
		WHERE labels ->> 'cause' = '$cause'")" 0.85 1.05 "samples over duration, $cause"
done
assert_sql "SELECT count(*) = 0 FROM stall_samples JOIN stacks ON id = stack_id WHERE folded LIKE '%fast_tasks%'"
assert_sql "SELECT count(*) = 0 FROM samples"
profctl stalls "$(sql "SELECT id FROM stalls WHERE labels ->> 'cause' = 'lock'")" | grep mutex_lock
