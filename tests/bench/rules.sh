#!/usr/bin/env bash
# How soon a rule picks up a new process, and what looking for it costs among BENCH_PROCESSES idle ones.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
seconds=${BENCH_SECONDS:-10}
processes=${BENCH_PROCESSES:-1000}

copy_steady rule
printf '[rule unit]\nunit = %s\n[rule exe]\nexe = /none/%s\n[rule comm]\ncomm = %s\n' "$name" "$name" "$name" >profd.conf
for ((i = 0; i < processes; i++)); do spawn sleep 600; done
start_daemon --config profd.conf
sleep 2

cpu_ns() { cat "/proc/$daemon"/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f", ns }'; }
# measure WHAT COMMAND...
measure() {
	local before_ns
	before_ns=$(cpu_ns)
	"${@:2}"
	printf '%d idle processes, %s: %.3f%% of a core\n' "$processes" "$1" "$((($(cpu_ns) - before_ns) / seconds))e-7"
}
keep_forking() { for ((i = 0; i < seconds * 10; i++)); do sleep 0.1; done; }
measure 'none new' sleep "$seconds"
measure 'ten new a second' keep_forking

for ((i = 0; i < ${BENCH_STARTS:-15}; i++)); do
	sleep "0.$((i * 3 % 5))"
	started_at=$EPOCHREALTIME
	start_steady "./$name"
	wait_until is_recorded "$target"
	sql "SELECT started - $started_at FROM recordings WHERE pid = $target" >>delays
	kill "$target"
done
sort -g delays | awk '{ s[NR] = $1 } END { printf "picked up after: median %.2f s, longest %.2f s (target: 2 s)\n", s[int((NR + 1) / 2)], s[NR] }'
