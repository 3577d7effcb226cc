#!/usr/bin/env bash
# The longest pause at attach, the agent's size, and the daemon beside many idle targets.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"

rounds=${ROUNDS:-9}
start_daemon

# The napping thread is the one that takes the agent in; among sleeping ones, the spinning thread is armed afterwards.
# With both, the machine is not idle: they share a CPU.
echo "Longest pause of any thread at a first attach, in µs:"
for scene in spinning.1 napping.1 spinning.1000 napping.1000 napping.10000 both.1000; do
	for ((round = 0; round < rounds; round++)); do
		start_gaps pause "$targets/gaps" "${scene%.*}" "${scene#*.}"
		sleep 0.1
		ask pause "" >/dev/null
		sleep 0.3
		ask pause "" >>"quiet.$scene"
		profctl attach "${pid_of[pause]}" 2>/dev/null
		sleep 0.3
		ask pause "" >>"attach.$scene"
		stop_gaps pause
	done
	printf '  %-9s of %5d threads: %s, and %s without\n' "${scene%.*}" "${scene#*.}" "$(spread "attach.$scene" 0)" "$(spread "quiet.$scene" 0)"
done

echo "Agent code: $(size -A "$BUILDDIR/agent/image.so" | awk '$1 == ".text" { print $2 }') bytes"
resident_kb() { awk '/^[0-9a-f]+-/ { counts = !/profd-tables/ } counts && /^Rss:/ { kb += $2 } END { print kb }' "/proc/$1/smaps"; }
for variant in plain recorded; do
	mkfifo "$variant.in"
	exec 7<>"$variant.in"
	start_target spin 8 10 <"$variant.in"
	[ $variant = plain ] || profctl attach "$target" 2>/dev/null
	echo >&7
	sleep 6
	resident_kb "$target" >"$variant.kb"
	kill "$target"
done
echo "Resident in a target with 10 busy threads, shared tables aside: $(($(cat recorded.kb) - $(cat plain.kb))) kB more"
stop_daemon

# Each wakes once a second.
for count in 20 200; do
	rm -f "$PROFD_DB"* "$PROFD_SOCKET".resume
	start_daemon
	idle=()
	for ((i = 0; i < count; i++)); do
		spawn perl -e 'sleep 1 while 1'
		idle+=("$spawned")
	done
	profctl attach "${idle[@]}" 2>/dev/null
	sleep 4
	before=$(daemon_cpu_us)
	sleep 10
	percent=$(awk -v us=$(($(daemon_cpu_us) - before)) 'BEGIN { printf "%.2f", us / 1e5 }')
	echo "Daemon and workers with $(profctl status --format json | jq length) mostly idle targets: $percent% of a core, $(daemon_memory_mb) MB"
	stop_daemon
	kill "${idle[@]}"
done
