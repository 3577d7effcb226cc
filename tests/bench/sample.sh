#!/usr/bin/env bash
# What one sample costs the target at 99 Hz, and what it costs outside it, beside an empty handler, perf and gperftools.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"

need perf
rounds=${ROUNDS:-7}
gperftools=$(cc -print-file-name=libprofiler.so)
[ -e "$gperftools" ] || skip "gperftools (libgoogle-perftools-dev) is not installed"
cc -O2 -g -D_GNU_SOURCE -pthread -fno-omit-frame-pointer -o gaps-fp "$SRCDIR/tests/targets/gaps.c"
perf_record=(perf record -q -N -B -e cpu-clock -F 99)

# Microseconds of CPU time that perf takes to record and name the samples of a window of so many milliseconds.
perf_outside() {
	spawn "${perf_record[@]}" --call-graph dwarf -o outside.data -p "${pid_of[plain]}"
	sleep 0.7
	local before TIMEFORMAT='%3U %3S'
	before=$(cpu_us "$spawned")
	ask plain "$1 99" >/dev/null
	local recording=$(($(cpu_us "$spawned") - before))
	kill -INT "$spawned"
	wait "$spawned" || true
	{ time perf script -i outside.data -F ip,sym --no-inline >/dev/null 2>&1; } 2>&1 | awk -v us=$recording '{ print us + ($1 + $2) * 1e6 }'
}

# What the daemon and its workers take for each 99th of a second in which the target computes.
outside_us() {
	local before
	before=$(daemon_cpu_us)
	ask profd "4000 99" >/dev/null
	echo $((($(daemon_cpu_us) - before) / 396))
}

start_daemon
for depth in 32 128; do
	gaps=("$targets/gaps" depth "$depth")
	start_gaps plain "${gaps[@]}"
	start_gaps empty "${gaps[@]}" empty
	start_gaps profd "${gaps[@]}"
	start_gaps perf-fp ./gaps-fp depth "$depth"
	start_gaps perf-dwarf "${gaps[@]}"
	start_gaps gperftools env LD_PRELOAD="$gperftools" CPUPROFILE=gperftools.data CPUPROFILE_FREQUENCY=99 "${gaps[@]}"
	spawn "${perf_record[@]}" -g -o fp.data -p "${pid_of[perf-fp]}"
	spawn "${perf_record[@]}" --call-graph dwarf -o dwarf.data -p "${pid_of[perf-dwarf]}"
	profctl attach "${pid_of[profd]}" 2>/dev/null
	ask profd "2500 99" >/dev/null
	profctl report >/dev/null

	variants=(empty profd perf-fp perf-dwarf gperftools)
	# The cost of an interrupt drifts within seconds, so the turns are short and many.
	for ((round = 0; round < 5 * rounds; round++)); do
		for variant in "${variants[@]}"; do ask "$variant" "200 99" >>"$variant.$depth"; done
	done
	echo "Time that the target loses per sample under $depth frames, in µs, and against the empty handler:"
	for variant in "${variants[@]}"; do
		printf '  %-12s %-26s %s\n' "$variant" "$(spread "$variant.$depth")" "$(ratio "$variant.$depth" "empty.$depth")"
	done

	# perf's start-up is taken out by subtracting a short run; profd's, by measuring while it runs.
	for ((round = 0; round < rounds - 2; round++)); do
		outside_us >>"outside-profd.$depth"
		awk -v long="$(perf_outside 4200)" -v short="$(perf_outside 200)" 'BEGIN { print (long - short) / 396 }' >>"outside-perf.$depth"
	done
	echo "CPU time outside the target per named sample, in µs:"
	echo "  profd $(spread "outside-profd.$depth"), perf DWARF $(spread "outside-perf.$depth"), ratio $(ratio "outside-profd.$depth" "outside-perf.$depth")"
	assert_sql "SELECT samples > 500 AND incomplete < samples / 50 AND dropped = 0 FROM recordings WHERE pid = ${pid_of[profd]}"
	profctl detach "${pid_of[profd]}" 2>/dev/null
	profctl attach --hz 1 "${pid_of[profd]}" 2>/dev/null
	ask profd "2500 99" >/dev/null
	for ((round = 0; round < rounds - 2; round++)); do outside_us >>"fixed.$depth"; done
	echo "  profd at 1 Hz, in the time that one of those samples stands for: $(spread "fixed.$depth")"
	for variant in plain "${variants[@]}"; do stop_gaps "$variant"; done
done
