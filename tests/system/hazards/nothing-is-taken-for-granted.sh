#!/usr/bin/env bash
# A program can change its vDSO, its clocks, its registers, its credentials and its dispositions while it is recorded.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

need valgrind
start_daemon
survives assumptions
survives restores

# Each makes its change once while it is new, and once when the agent has begun to make system calls.
changes=(assumptions.{vdso-unmapped,vdso-replaced,vdso-moved,no-counter,timers-deleted} restores.chains)
if [ "$(id -u)" = 0 ]; then changes+=(assumptions.confined); else skip_part "changing its root and user needs root"; fi
change_and_survive() {
	ask n
	await_samples
	await_samples
	# It then uses no CPU, so only the stub can stop the agent.
	ask h
	detach "$target"
	assert_equal "$(grep -c ^ID "/proc/$target/timers")" 0 "the timers left in $subject"
	finish_hazard
}
declare -A older
for name in "${changes[@]}"; do
	start_hazard "${name%.*}" "${name#*.}"
	attach "$target"
	await_samples
	change_and_survive
done
for name in "${changes[@]}"; do
	start_hazard "${name%.*}" "${name#*.}"
	ask h
	attach "$target"
	older[$name]=$target
done
for subject in "${changes[@]}"; do
	target=${older[$subject]}
	wait_until recording_has "$target" '.seconds > 2.3'
	ask '?'
	await_samples
	change_and_survive
done

# Putting the handler back before every tick loses none of them. A tick that is a whole period late then lacks its count
# of overruns, so the period has to be longer than the machine's delays.
for variant in signal sysv_signal; do
	start_hazard restores "$variant"
	attach --hz $((250 / ${HAZARD_SLOWNESS:-1})) "$target"
	wait_until recording_has "$target" '.samples >= 300'
	detach "$target"
	finish_hazard
	assert_between "$(sql "SELECT 100 * sum(weight * (leaf != '[unattributed]')) / sum(weight) FROM samples
		WHERE pid = $target")" 70 100 "the sampled share under $variant"
done

# A handler that comes back after the detach does no harm. The next recording takes it for the program's own.
start_hazard restores late
attach "$target"
ask n
ask '?'
detach "$target"
ask n
ask '?'
assert_equal "$(status_field "$target" SigCgt)" 0000000000400000 "the signals that it catches"
attach "$target"
await_samples
recording_has "$target" '.signal | test("RT")' || fail "the next recording did not move to another signal"
detach "$target"
finish_hazard

# valgrind runs on without an agent.
profctl run "${options[@]}" -- valgrind -q --tool=none sh -c 'exit 42' 2>valgrind.err || status=$?
assert_equal "${status-0}" 42 "the status under valgrind ($(cat valgrind.err))"

# Its launcher execs a tool, which soon unmaps its vDSO. Started by hand, the tool is met before that.
VALGRIND_LAUNCHER=$(command -v valgrind) profctl run --sampler agent -- /usr/libexec/valgrind/none-*64-linux -q --tool=none true \
	2>valgrind.err || fail "valgrind's tool ended with status $?: $(cat valgrind.err)"
grep 'runs under valgrind' valgrind.err

if can_use_perf_events; then
	profctl run --service valgrind -- valgrind -q --tool=none true 2>valgrind.err
	assert_sql "SELECT sum(count) > 0 FROM samples JOIN notes USING (recording_id)
		WHERE samples.service = 'valgrind' AND cause = 'no-agent' AND message LIKE '%runs under valgrind%'"
fi
