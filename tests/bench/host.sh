#!/usr/bin/env bash
# What usage and attach --all cost on a busy machine, beside perf record -a with perf script at the same rate.
# The machine is a cgroup in a pid namespace, so that neither profiler sees anything else.
[ $$ = 1 ] || exec unshare --pid --fork --kill-child --mount-proc bash "$0"
# shellcheck source=tests/system/host/lib.sh
. "$SRCDIR/tests/system/host/lib.sh"
# shellcheck source=tests/bench/rounds.sh
. "$SRCDIR/tests/bench/rounds.sh"
need perf redis-server redis-benchmark
window_ms=${WINDOW_MS:-$(pick 15000 3000)}
rounds=${ROUNDS:-$(pick 5 1)}
cores=$(nproc)

for ((i = 0; i < ${BENCH_PROCESSES:-300}; i++)); do spawn in_machine sleep 1d; done
spawn in_machine redis-server --port 0 --unixsocket redis.sock --save '' >redis.log
wait_until test -S redis.sock

perf_cpu_us() {
	local TIMEFORMAT='%3U %3S' cgroup=${PROFD_CGROUP#/}
	{
		time {
			perf record --quiet -a -e dummy -e cpu-clock -G "$cgroup,$cgroup" -F 19 --call-graph dwarf --no-buildid-cache \
				-o perf.data -- sleep "${window_ms}e-3"
			perf script -i perf.data >perf.txt
		} 2>perf.log
	} 2>&1 | awk '{ printf "%d", ($1 + $2) * 1e6 }'
}

flush() { profctl list >/dev/null; }
stored_samples() { sql "SELECT coalesce(sum(count), 0) FROM samples"; }
stored_bytes() { sql "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"; }

# measure WORKLOAD: the first window, in which every file is new to profd, is given apart.
measure() {
	local round before_us profd_us perf_us before_bytes
	rm -f "$PROFD_DB"*
	start_service '[host]' 'record = all'
	wait_a_window
	flush
	add_round "$1: first window, % of the machine" "100 * $(daemon_cpu_us) / ($window_ms * 1000 * $cores)"
	for ((round = 0; round < rounds; round++)); do
		before_bytes=$(stored_bytes) before_us=$(daemon_cpu_us)
		wait_a_window
		profd_us[round]=$(($(daemon_cpu_us) - before_us))
		add_round "$1: --all, % of the machine" "100 * ${profd_us[round]} / ($window_ms * 1000 * $cores)"
		add_round "$1: --all, MB" "$(daemon_memory_mb)"
		add_round "$1: database, KB a minute" "($(stored_bytes) - $before_bytes) / 1024 * 60000 / $window_ms"
	done
	stop_daemon
	[ "$(stored_samples)" -gt 0 ] || fail "profd took no samples"
	add_round "$1: recordings" "$(sql "SELECT count(*) FROM recordings")"
	add_round "$1: complete stacks, %" "$(sql "SELECT 100 - 100.0 * sum(incomplete) / sum(samples) FROM recordings")"
	for ((round = 0; round < rounds; round++)); do
		perf_us=$(perf_cpu_us)
		grep -q cpu-clock perf.txt || fail "perf took no samples"
		add_round "$1: --all, as a share of perf record and perf script" "${profd_us[round]} / $perf_us"
	done
}

spawn in_machine redis-benchmark -s redis.sock -l -q -P 16 -t set,get,lpush,lpop >/dev/null
measure "busy redis"

echo "Usage alone" >&2
start_service
for ((round = 0; round < rounds; round++)); do
	add_daemon_load "usage of ${BENCH_PROCESSES:-300} processes" sleep 10
done
stop_daemon

start_neighbour make wait exec=1000000,20
kill -USR1 "$spawned"
measure "and up to 3,000 short processes a minute"
