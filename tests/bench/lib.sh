# shellcheck shell=bash
# What the benchmarks of profd's own cost share. Targets run on the last CPU, and everything else on the first.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"

target_cpu=$(($(nproc) - 1))
taskset -cp 0 $$ >/dev/null

# Prints "median (least..most)" of the numbers in a file.
spread() {
	sort -g "$1" | awk -v f="%.${2:-1}f" '{ v[NR] = $1 }
		END { printf f " (" f ".." f ")", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2, v[1], v[NR] }'
}

# Writes the quotients of two files' lines, which are from the same rounds, and prints their spread.
ratio() {
	paste "$1" "$2" | awk '{ print $1 / $2 }' >ratio
	spread ratio 2
}

# The CPU time of these processes, in microseconds.
cpu_us() {
	python3 -c 'import sys, time; print(sum(time.clock_gettime_ns(~int(pid) << 3 | 2) for pid in sys.argv[1:]) // 1000)' "$@"
}

# With its workers. For those that have ended, the kernel's sum is rounded down to 10 ms, so our last readings help.
daemon_cpu_us() {
	local pid reading live=0 ended=0 reaped
	mkdir -p "cpu.$daemon"
	for pid in $(pgrep -P "$daemon"); do cpu_us "$pid" >reading 2>/dev/null && mv reading "cpu.$daemon/$pid"; done
	for reading in "cpu.$daemon"/*; do
		[ -e "$reading" ] || continue
		pid=${reading##*/}
		if [ -d "/proc/$pid" ]; then
			live=$((live + $(<"cpu.$daemon/$pid")))
		else
			ended=$((ended + $(<"cpu.$daemon/$pid")))
		fi
	done
	reaped=$(awk -v hz="$(getconf CLK_TCK)" '{ printf "%d", ($16 + $17) * 1e6 / hz }' "/proc/$daemon/stat")
	echo $(($(cpu_us "$daemon") + live + (reaped > ended ? reaped : ended)))
}

# Proportional set size of the daemon and its workers.
daemon_memory_mb() {
	local pid
	for pid in "$daemon" $(pgrep -P "$daemon"); do cat "/proc/$pid/smaps_rollup"; done |
		awk '/^Pss:/ { kb += $2 } END { printf "%.1f", kb / 1024 }'
}

declare -A pid_of input_of output_of

# start_gaps NAME COMMAND...: starts tests/targets/gaps, or something that runs it, and waits until it is ready.
start_gaps() {
	local name=$1 in out
	shift
	mkfifo "$name.in" "$name.out"
	exec {in}<>"$name.in" {out}<>"$name.out"
	spawn taskset -c "$target_cpu" "$@" <"$name.in" >"$name.out" 2>>targets.log
	pid_of[$name]=$spawned input_of[$name]=$in output_of[$name]=$out
	read -r -t 60 <&"$out"
}

# ask NAME LINE: prints its answer.
ask() {
	local answer
	echo "$2" >&"${input_of[$1]}"
	read -r -t 60 answer <&"${output_of[$1]}"
	echo "$answer"
}

stop_gaps() {
	kill "${pid_of[$1]}"
	wait "${pid_of[$1]}" 2>/dev/null || true
	rm "$1.in" "$1.out"
	local in=${input_of[$1]} out=${output_of[$1]}
	exec {in}>&- {out}>&-
}
