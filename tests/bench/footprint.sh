#!/usr/bin/env bash
# The longest pause at attach, the agent's size, and the daemon beside many idle targets.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"

start_daemon

# The napping thread is the one that takes the agent in; among sleeping ones, the spinning thread is armed afterwards.
# With both, the machine is not idle: they share a CPU.
for scene in $(pick 'spinning.1 napping.1 spinning.1000 napping.1000 napping.10000 both.1000' 'napping.1 napping.1000'); do
	figure="longest pause, ${scene%.*}, of ${scene#*.} threads"
	for ((round = 0; round < rounds * $(pick 3 1); round++)); do
		start_gaps pause "$targets/gaps" "${scene%.*}" "${scene#*.}"
		sleep 0.1
		ask pause "" >/dev/null
		sleep 0.3
		add_round "$figure, left alone, µs" "$(ask pause "")"
		# A virtual machine's host can hold up one CPU while another is busy, as the daemon's is with many threads.
		timeout 0.3 bash -c 'while :; do :; done' || true
		add_round "$figure, beside a loop on the daemon's CPU, µs" "$(ask pause "")"
		profctl attach "${pid_of[pause]}" 2>/dev/null
		sleep 0.3
		add_round "$figure, at a first attach, µs" "$(ask pause "")"
		stop_gaps pause
	done
done

# resident_kb plain|recorded: of a target with 10 busy threads, without the tables that all targets share.
resident_kb() {
	start_target spin 600 10 <input
	[ "$1" = plain ] || profctl attach "$target" 2>/dev/null
	echo >&7
	sleep "$(pick 3 0.6)"
	awk '/^[0-9a-f]+-/ { counts = !/profd-tables/ } counts && /^Rss:/ { kb += $2 } END { print kb }' "/proc/$target/smaps"
	kill "$target"
}
mkfifo input
exec 7<>input
for ((round = 0; round < rounds; round++)); do
	add_round "agent's code, bytes" "$(size -A "$BUILDDIR/agent/image.so" | awk '$1 == ".text" { print $2 }')"
	resident_kb plain >plain.kb
	resident_kb recorded >recorded.kb
	add_round "agent's resident memory with 10 busy threads, kB" "$(<recorded.kb) - $(<plain.kb)"
done
stop_daemon

# Each wakes once a second.
enter_machine
for count in $(pick '20 200' 200); do
	rm -f "$PROFD_DB"* "$PROFD_SOCKET".resume
	start_daemon
	idle=()
	for ((i = 0; i < count; i++)); do
		spawn perl -e 'sleep 1 while 1'
		idle+=("$spawned")
	done
	profctl attach "${idle[@]}" 2>/dev/null
	assert_equal "$(profctl status --format json | jq length)" "$count" "recordings"
	sleep 7
	for ((round = 0; round < rounds; round++)); do
		add_daemon_load "daemon and workers, $count mostly idle targets"
		add_round "daemon and workers, $count mostly idle targets, MB" "$(daemon_memory_mb)"
	done
	stop_daemon
	kill "${idle[@]}"
done
