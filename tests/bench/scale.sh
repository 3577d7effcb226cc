#!/usr/bin/env bash
# The cost of recording one load at the usual number of threads, modules and frames, and at ten times each.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"
window_ms=${WINDOW_MS:-$(pick 3000 1500)}

cc -O2 -g -fPIC -DLIBRARY -c -o burn.o "$SRCDIR/tests/targets/scale.c"
for ((i = 1; i <= 400; i++)); do ld -shared --eh-frame-hdr --build-id="0x$(printf %040x $i)" -o "lib$i.so" burn.o; done

# The agent times one sample in four, so with many threads it takes a while to have two timings of one.
has_cost() { profctl status --format json | jq -e '.[0].cost_percent' >/dev/null; }

# measure THREADS MODULES FRAMES WINDOWS: with a new daemon and a new target.
measure() {
	local libraries began before_us window figure="$1 threads, $2 modules, $3 frames"
	mapfile -t libraries < <(seq -f "$work/lib%g.so" "$2")
	rm -f "$PROFD_DB"* "$PROFD_SOCKET".resume
	start_daemon
	: >target.log
	spawn taskset -c "$target_cpu" "$targets/scale" "$1" "$3" "${libraries[@]}" >target.log
	target=$spawned
	wait_until grep -qx ready target.log
	sleep 2 # The agent times itself only in a program that is this old.

	before_us=$(daemon_cpu_us) began=$(now_us)
	profctl attach "$target" 2>/dev/null
	add_round "$figure: attach, ms" "($(now_us) - $began) / 1e3"
	wait_a_window
	add_round "$figure: daemon's CPU in the first window, ms" "($(daemon_cpu_us) - $before_us) / 1e3"
	for ((window = 0; window < $4; window++)); do add_daemon_load "$figure: daemon and workers"; done
	wait_until has_cost
	add_round "$figure: agent, µs a sample" "$(profctl status --format json | jq '.[0].cost_percent * 1e4 / 99')"
	add_round "$figure: daemon and workers, MB" "$(daemon_memory_mb)"
	profctl report >/dev/null 2>&1
	add_round "$figure: time with a complete stack, %" "$(sql "SELECT 100 * total(weight) FILTER (WHERE complete) / total(weight)
		FROM samples JOIN stacks ON stacks.id = stack_id WHERE time >= (SELECT max(time) - 10 FROM samples)")"
	kill "$target"
	stop_daemon
}

if [ -n "${BENCH_QUICK-}" ]; then
	measure 20 40 30 "$rounds"
	measure 200 400 300 "$rounds"
	exit
fi
for ((round = 0; round < rounds; round++)); do
	measure 20 40 30 1
	measure 200 40 30 1
	measure 20 400 30 1
	measure 20 40 300 1
done
