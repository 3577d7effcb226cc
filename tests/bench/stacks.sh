#!/usr/bin/env bash
# The share of complete stacks in stock programs, beside perf's. BENCH_SECONDS is profd's time on each; perf gets a quarter.
# shellcheck source=tests/system/unwind/workloads.sh
. "$SRCDIR/tests/system/unwind/workloads.sh"
start_daemon

# perf_share NAME CALL_GRAPH. perf does not say whether a stack is complete: one counts if it gets near any root.
perf_share() {
	profiler=(perf record -q -N -e cpu-clock -F 250 --call-graph "$2" -o perf.data --)
	"work_$1" 2>>perf.log || true
	perf script -i perf.data -F ip,sym --no-inline --max-stack 1024 2>>perf.log | awk -v RS= '
		/__libc_start_|start_thread|clone3?$|_dl_start|runtime\.(goexit|mstart|mcall|morestack|rt0_go)/ { complete++ }
		END { printf NR ? "%.1f%%" : "-", NR ? 100 * complete / NR : 0 }'
}

printf '%-12s %8s %9s %12s %20s\n' program samples profd 'perf, DWARF' 'perf, frame pointers'
for name in ${BENCH_PROGRAMS:-${workloads[*]}}; do
	seconds=${BENCH_SECONDS:-4}
	record "$name"
	seconds=$(((seconds + 3) / 4))
	for graph in dwarf fp; do
		if command -v perf >/dev/null; then perf_share "$name" $graph; else echo -; fi >$graph.share
	done
	printf '%-12s %8d %8.2f%% %12s %20s\n' "$name" "$samples" "$((100000 - 100000 * incomplete / samples))e-3" \
		"$(cat dwarf.share)" "$(cat fp.share)"
	cat incomplete.log
done
