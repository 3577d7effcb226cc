#!/usr/bin/env bash
# Runs inside the guest: installs the package, then runs each of $TESTS and sums up.
set -u
export HOME=/root HAZARD_SLOWNESS=10 # Emulation is slow.
read -ra tests <<<"${TESTS:?}"
echo 1 >/proc/sys/kernel/yama/ptrace_scope || exit
echo "check-vm: Linux $(uname -r), $(systemctl --version | head -n 1) as PID 1, Yama at $(</proc/sys/kernel/yama/ptrace_scope)"
dpkg -i "$BUILDDIR"/deb/profd_*.deb >/dev/null || { journalctl --no-pager -n 40 && exit 1; }

# Nobody can look into the guest, so a test that takes too long leaves word of where each thread is.
run_test() {
	# QEMU can decode an instruction while another CPU replaces it, and then runs a mixture of the two. A JVM replaces
	# the first instruction of running methods, and a C program that does the same crashes here without profd. On one
	# CPU the two cannot meet.
	local confine=()
	[[ $1 != */java-* ]] || ! grep -qw emulated=1 /proc/cmdline || confine=(taskset -c 0)
	"${confine[@]}" timeout -k 10 900 bash "$SRCDIR/$1" &
	local test=$!
	timeout 600 tail --pid=$test -f /dev/null ||
		ps -N --ppid 2 -p 2 -L -o pid,tid,ppid,stat,wchan:24,time,args | cut -c 1-160 >/dev/console
	wait $test
}

passed=0 failed=0 skipped=0
for test in "${tests[@]}"; do
	SECONDS=0
	run_test "$test" >/tmp/output 2>&1
	case $? in
	0) echo "PASS: $test ($SECONDS s)" && passed=$((passed + 1)) && sed -n 's/^SKIP: /    left out: /p' /tmp/output ;;
	77) echo "$(tail -n 1 /tmp/output): $test" && skipped=$((skipped + 1)) ;;
	*)
		echo "FAIL: $test ($SECONDS s)"
		failed=$((failed + 1))
		{ tail -n 60 /tmp/output && dmesg | grep -A1 'segfault\|traps:' | tail -n 6; } | sed 's/^/    /'
		;;
	esac
done
echo "check-vm: $passed passed, $failed failed, $skipped skipped"
[ "$failed" != 0 ] || [ "$passed" = 0 ] || echo "check-vm: all passed"
stty -F /dev/console sane # Waits for the output to drain.
