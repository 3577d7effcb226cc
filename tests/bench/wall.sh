#!/usr/bin/env bash
# What it costs the daemon and its workers to watch idle threads beside one busy one, and beside eight
# that compute and wait, for BENCH_SECONDS at each size.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
seconds=${BENCH_SECONDS:-15}
start_daemon

daemon_cpu_ns() {
	local pid
	for pid in "$daemon" $(pgrep -P "$daemon"); do cat "/proc/$pid"/task/*/schedstat; done | awk '{ ns += $1 } END { printf "%.0f", ns }'
}

# measure THREADS BESIDE
measure() {
	local threads=$1
	profctl attach --clock wall "$target"
	wait_until sql_true "SELECT count(DISTINCT tid) > $threads FROM samples WHERE pid = $target AND kind = 'wait'"
	profctl sql 'SELECT 1' >/dev/null
	before_ns=$(daemon_cpu_ns)
	sleep "$seconds"
	printf '%5d idle threads beside %s: %.2f%% of a core\n' "$threads" "$2" "$((($(daemon_cpu_ns) - before_ns) / seconds))e-7"
	profctl detach "$target"
	kill "$target"
}

for threads in ${BENCH_THREADS:-100 1000 10000}; do
	spawn python3 -c "
import threading
threading.stack_size(65536)
for _ in range($threads): threading.Thread(target=threading.Event().wait, daemon=True).start()
open('ready.$threads', 'w')
while True: pass"
	target=$spawned
	wait_until test -e "ready.$threads"
	measure "$threads" "a busy one"
	start_target waiters "$threads"
	measure "$threads" "eight"
done
echo "target: under 3% with 1000 beside a busy one"
