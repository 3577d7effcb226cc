#!/usr/bin/env bash
# The daemon is killed at each step of an attach in turn. The target runs on as it was, and can be recorded again.
# TORTURE_KILLS says how often. strace delivers the SIGKILL as the daemon enters its nth call of one kind.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

need strace setpriv
need_ptrace
list_cases
wanted=${TORTURE_KILLS:-20}
export HAZARD_INJECTOR_DIES=1
launcher=(nice -n 19)

has_started() { [ -S "$PROFD_SOCKET" ] && [ -s daemon.pid ]; }
has_status() { [ -s daemon.status ]; }

# Bash can lose the status of one child among so many, and strace's log can lack it. So each daemon has its own parent.
# shellcheck disable=SC2016
parent=(sh -c 'setpriv --pdeathsig KILL "$@" & echo $! >daemon.pid; wait $!; echo $? >daemon.status' sh)

# traced_attach STRACE-OPTION...: one attach and detach by a new daemon. Fails if that daemon died.
traced_attach() {
	rm -f "$PROFD_SOCKET" "$PROFD_SOCKET.resume" daemon.pid daemon.status steps
	spawn "${parent[@]}" strace -D -f -b execve -q -o steps "$@" profd --config /dev/null 2>>profd.log
	disown
	poll_until has_started
	daemon=$(<daemon.pid)
	ask '?'
	local attached=true
	profctl attach "${options[@]}" --duration 20ms "$target" >attach.out 2>&1 || attached=false
	has_status || kill -TERM "$daemon" 2>/dev/null || true
	poll_until has_status
	local status
	status=$(<daemon.status)
	[ "$status" = 0 ] || [ "$status" = $((128 + 9)) ] || fail "the daemon ended with status $status"
	if [ "$status" != 0 ]; then
		count_event kill
		ticks_for_long=true # Its agent goes on until the lease runs out.
		return 1
	fi
	if $attached; then count_event cycle; else assert_declined; fi
}

# assert_killed LEAST: the daemon reached the step that was to kill it at least that often, in this target.
assert_killed() { assert_between "$(grep -cF "$subject | kill |" events)" "$1" 1000 "kills in $subject"; }

# Finds how many steps there are to sweep. strace counts each thread's calls apart.
start_hazard sandboxed free
traced_attach -e trace=ptrace || fail "the daemon died by itself"
finish_hazard
steps=$(awk '/ ptrace\(/ && ++n[$1] > most { most = n[$1] } END { print most + 0 }' steps)
assert_between "$steps" 10 2000 "ptrace calls in one attach and detach"

# A dead daemon cannot block its signal again in a thread where it unblocked it: SIGURG, or SIGRTMAX-4.
masks() {
	local mask
	ask h
	awk '$1 == "SigBlk:" { print $2 }' /proc/"$target"/task/*/status |
		while read -r mask; do printf '%x ' $((0x$mask & ~(1 << 22 | 1 << 59))); done >"$1"
}

# The awaited signal arrives while the injector has the thread out of sigsuspend. If the handler ran at that moment,
# the restarted call would wait for ever.
start_hazard signalled sigsuspend
for step in {8..11} {8..11} {8..11}; do
	echo "killing late at call $step" >>"$subject.log"
	traced_attach -e trace=ptrace,pwrite64 -e inject=pwrite64:delay_enter=10ms:when=1..2 \
		-e "inject=ptrace:signal=KILL:when=$step" || true
	ask h
done
assert_killed 6
finish_hazard

# A thread that is released with a running timer and our signal still blocked would get the ticks in its ppoll.
cpu_ticks() { awk '{ print $14 + $15 }' "/proc/$target/stat"; }
has_computed_since() { ask '?' && [ "$(cpu_ticks)" -ge $(($1 + 5)) ]; }
start_hazard masks ppoll-alone
traced_attach -e trace=ptrace || fail "the daemon died by itself"
for step in {18..31}; do
	echo "killing at call $step" >>"$subject.log"
	traced_attach -e trace=ptrace -e "inject=ptrace:signal=KILL:when=$step" || true
	ticks=$(cpu_ticks)
	wait_until has_computed_since "$ticks"
done
assert_killed 7
finish_hazard

kills=0 tries=0 turn=0
while [ "$kills" -lt "$wanted" ]; do
	name=${cases[turn++ * 37 % ${#cases[@]}]}
	# A fresh target gets the whole injection. After that, each daemon finds what the last one left.
	start_hazard "${name%%.*}" "${name#*.}" || continue
	masks masks.before
	for _ in 1 2 3 4; do
		# Before a ptrace call the target is stopped. Before a waitid it is running injected code.
		call=ptrace step=$((1 + tries * 7919 % steps))
		[ $((tries++ % 7)) != 3 ] || call=waitid step=$((1 + step / 4))
		echo "killing at call $step of $call" >>"$subject.log"
		traced_attach -e "trace=$call" -e "inject=$call:signal=KILL:when=$step" || kills=$((kills + 1))
		ask h
	done
	masks masks.after
	assert_equal "$(<masks.after)" "$(<masks.before)" "the signal masks of $subject"
	rm -f "$PROFD_SOCKET.resume"
	start_daemon
	ask '?'
	wait_until try_cycle
	stop_daemon
	finish_hazard
	echo "$kills kills, $SECONDS s: $subject"
	[ "$tries" -lt $((wanted * 3 + 9)) ] || fail "only $kills of $tries daemons reached their step"
done
echo "$kills kills, over $steps steps and $turn targets, with no crash, hang or wrong result"
report_windows
