#!/usr/bin/env bash
# What it costs the daemon and its workers to watch idle threads beside busy ones, for BENCH_SECONDS at each size.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
seconds=${BENCH_SECONDS:-15}
start_daemon

daemon_cpu_ns() {
	local pid
	for pid in "$daemon" $(pgrep -P "$daemon"); do cat "/proc/$pid"/task/*/schedstat; done | awk '{ ns += $1 } END { printf "%.0f", ns }'
}

for threads in ${BENCH_THREADS:-100 1000 10000}; do
	start_target waiters "$threads"
	profctl attach --clock wall "$target"
	wait_until sql_true "SELECT count(DISTINCT tid) > $threads FROM samples WHERE pid = $target AND kind = 'wait'"
	profctl sql 'SELECT 1' >/dev/null
	before_ns=$(daemon_cpu_ns)
	sleep "$seconds"
	printf '%5d idle threads: %.2f%% of a core\n' "$threads" "$((($(daemon_cpu_ns) - before_ns) / seconds))e-7"
	profctl detach "$target"
	kill "$target"
done
echo "target: under 3% with 1000"
