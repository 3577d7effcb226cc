#!/usr/bin/env bash
# A convoy's waits are divided as the program itself measures them, and rapid hand-overs never give a wrong holder.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
# shellcheck source=tests/system/blockers/lib.sh
. "$SRCDIR/tests/system/blockers/lib.sh"
run_alone
start_daemon
prioritize "$daemon"

has_answered() { [ "$(grep -c caused target.log)" = "$1" ]; }

# check_convoy SCENE LOW HIGH: the bounds are for what a section is charged, over what it caused.
check_convoy() {
	local sleeps computes early_sleeps early_computes flush_us index_us before
	before=$(sql "SELECT CAST(total(weight) / 1e9 AS INTEGER) FROM samples WHERE kind = 'wait' AND thread = 'worker'")
	start_target holders "$1" 6
	prioritize "$target"
	profctl attach --clock wall --hz 250 --service "$1" "$target"
	sleeps=$(seconds "holder_stack GLOB '*;flush_log;*'") computes=$(seconds "holder_stack GLOB '*;update_index*'")
	# For its first two seconds, the agent may not yet ask the kernel which locks a thread holds.
	wait_until has_waited $((before + 12)) worker
	kill -USR1 "$target"
	profctl sql 'SELECT 1' >/dev/null
	IFS='|' read -r early_sleeps early_computes < <(sql "SELECT $sleeps, $computes")
	# Some 6,000 polls, with which the smaller share has a standard error of about 2%.
	wait_until has_waited $((before + 140)) worker
	kill -USR1 "$target"
	profctl detach "$target"
	wait_until has_answered 2
	kill "$target"
	profctl blockers --service "$1"
	read -r _ flush_us index_us < <(tail -n 1 target.log)
	assert_between "$(sql "SELECT ($sleeps - $early_sleeps) * 1e6 / $flush_us")" "$2" "$3" \
		"$1: waiting charged to the section that sleeps, to what it caused"
	assert_between "$(sql "SELECT ($computes - $early_computes) * 1e6 / $index_us")" "$2" "$3" \
		"$1: waiting charged to the section that computes, to what it caused"
	assert_sql "$(seconds "holder_stack GLOB '*parse_request*'") = 0"
	assert_undisturbed
}

# Sections of 6 and 12 ms.
check_convoy slow-convoy 0.9 1.1
# Sections of 1.5 and 3 ms fall short of that, as docs/blockers.md says.
check_convoy convoy 0.8 1.25

start_target holders handover 4
profctl attach --clock wall --hz 250 --service handover "$target"
wait_until has_waited 12 red blue
profctl detach "$target"
profctl blockers --service handover
for team in red blue; do
	assert_share 0.3 "$team" "holder_stack GLOB '*;${team}_inside*'"
	# A holder is also in the functions that lock and unlock, and between those and its section.
	assert_equal "$(sql "SELECT weight, holder_thread, holder_state, holder_stack FROM $waits
		WHERE thread = '$team' AND (holder_thread != '$team' OR holder_tid = tid OR deadlock OR holder_stack GLOB '*_outside*'
			OR (holder_stack NOT GLOB '*;${team}_team*' AND holder_state != 'stopped'))")" '' "waits with a wrong holder"
done
assert_undisturbed
