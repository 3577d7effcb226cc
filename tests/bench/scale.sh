#!/usr/bin/env bash
# The cost of recording one load at the usual number of threads, modules and frames, and at ten times each.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"

seconds=${BENCH_SECONDS:-12}
cc -O2 -g -fPIC -DLIBRARY -c -o burn.o "$SRCDIR/tests/targets/scale.c"
for ((i = 1; i <= 400; i++)); do ld -shared --eh-frame-hdr --build-id="0x$(printf %040x $i)" -o "lib$i.so" burn.o; done

# measure THREADS MODULES FRAMES
measure() {
	local libraries began attach_ms first before own
	mapfile -t libraries < <(seq -f "$work/lib%g.so" "$2")
	rm -f "$PROFD_DB"* "$PROFD_SOCKET".resume
	start_daemon
	: >target.log
	spawn taskset -c "$target_cpu" "$targets/scale" "$1" "$3" "${libraries[@]}" >target.log
	target=$spawned
	wait_until grep -qx ready target.log
	sleep 2

	first=$(daemon_cpu_us) began=${EPOCHREALTIME/./}
	profctl attach "$target" 2>/dev/null
	attach_ms=$(((${EPOCHREALTIME/./} - began) / 1000))
	sleep "$seconds"
	before=$(daemon_cpu_us) own=$(cpu_us "$target")
	sleep "$seconds"
	printf '%7d %7d %6d %9d %12d %9.2f %9.2f %8.1f' "$@" "$attach_ms" $(((before - first) / 1000)) \
		"$((($(daemon_cpu_us) - before) / seconds))e-3" "$(profctl status --format json | jq '.[0].cost_percent * 1e4 / 99')" \
		"$(daemon_memory_mb)"
	own=$(($(cpu_us "$target") - own))
	profctl report >/dev/null 2>&1
	sql "SELECT printf(' %9.1f%% %8d%%', 100.0 * total(weight) FILTER (WHERE complete) / total(weight), $own / $seconds / 1e4)
		FROM samples JOIN stacks ON stacks.id = stack_id WHERE time >= (SELECT max(time) - 10 FROM samples)"
	kill "$target"
	stop_daemon
}

echo "threads modules frames attach_ms first_CPU_ms then_ms/s sample_us daemon_MB with_stack  its_CPU"
measure 20 40 30
measure 200 40 30
measure 20 400 30
measure 20 40 300
