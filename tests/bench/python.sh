#!/usr/bin/env bash
# What a Python program of 50 frames loses at 99 Hz, what that costs in all, and the share of bad stacks, beside py-spy
# and austin. Peers that are not installed come from conda-forge, and are kept in $TOOLCHAINS_DIR.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"
# shellcheck source=tests/system/python/lib.sh
. "$SRCDIR/tests/system/python/lib.sh"

peers=${TOOLCHAINS_DIR:-$BUILDDIR/toolchains}/python-peers
PATH=$PATH:$peers/bin
if ! type py-spy austin >/dev/null 2>&1; then
	need micromamba
	micromamba create --quiet --yes --prefix "$peers" --channel conda-forge py-spy austin
fi
profilers=(profd py-spy py-spy-nonblocking py-spy-native austin)

# start_profiler NAME PID: sets $profiler, except for profd. It writes NAME.out and NAME.log.
start_profiler() {
	local py_spy=(py-spy record --rate 99 --format raw --output "$1.out" --pid "$2")
	profiler=
	case $1 in
	profd) profctl attach "$2" 2>/dev/null && return ;;
	py-spy) spawn env --default-signal=INT "${py_spy[@]}" >"$1.log" 2>&1 ;;
	py-spy-*) spawn env --default-signal=INT "${py_spy[@]}" "--${1#py-spy-}" >"$1.log" 2>&1 ;;
	austin) spawn env --default-signal=INT austin --interval 10101 --output "$1.out" --pid "$2" >"$1.log" 2>&1 ;;
	esac
	profiler=$spawned
}

# stop_profiler PID
stop_profiler() {
	if [ -z "$profiler" ]; then
		profctl detach "$1" 2>/dev/null
	else
		kill -INT "$profiler"
		wait "$profiler" || true
	fi
}

profiler_cpu_us() { if [ -z "$profiler" ]; then daemon_cpu_us; else cpu_us "$profiler"; fi; }

# The handler's time is lost by the target and is also profd's CPU time. The time that py-spy stops it for is neither's CPU.
measure_cost() {
	local name=$1 round before began lost_us outside
	start_profiler "$name" "${pid_of[gaps]}"
	ask gaps "$(pick 4000 1000) 99" >/dev/null
	for ((round = 0; round < rounds; round++)); do
		before=$(profiler_cpu_us) began=$(now_us)
		lost_us=$(ask gaps "$(pick 3000 600) 99")
		outside="100 * $(($(profiler_cpu_us) - before)) / $(($(now_us) - began))"
		add_round "lost by the target, $name, %" "$lost_us * 99 / 1e4"
		[ "$name" != profd ] || outside+=" + $lost_us * 99 / 1e4"
		add_round "CPU in all, $name, % of a core" "$outside"
		in_all[$name$round]=$outside
	done
	[ "$name" != profd ] || add_round "in profd's handler, by its own clock, %" "$(profctl status --format json | jq '.[0].cost_percent')"
	stop_profiler "${pid_of[gaps]}"
}

# A stack is bad if it is impossible, incomplete or lost. py-spy does not qualify names, as if the version were 3.10.
measure_bad_stacks() {
	local name=$1 version=$minor lost=0 total complete impossible
	start_program taskset -c "$target_cpu" "$python" "$programs/chains.py" run
	start_profiler "$name" "$target"
	sleep "$(pick 20 2)"
	stop_profiler "$target"
	kill "$target"
	if [ "$name" = profd ]; then
		recorded_chains >stacks.txt
	else
		[ "$name" = austin ] || version=10 lost=$(grep -oP 'Errors: \K[0-9]+' "$name.log")
		python3 "$SRCDIR/tests/bench/python_peers.py" "${name/%py-spy*/py-spy}" "$lost" <"$name.out" >stacks.txt
	fi
	read -r total complete impossible < <(python3 "$SRCDIR/tests/system/python/check_chains.py" \
		"$programs/chains.py" "$version" <stacks.txt 2>"$name.faults")
	add_round "stacks checked, $name" "$total"
	add_round "impossible stacks, $name, %" "100 * $impossible / $total"
	add_round "incomplete or lost stacks, $name, %" "100 * ($total - $complete) / $total"
}

declare -A in_all
start_daemon
start_gaps gaps "$python" "$programs/gaps.py"
for ((round = 0; round < rounds; round++)); do
	add_round "lost by the target, with no profiler, %" "$(ask gaps "$(pick 3000 300) 99") * 99 / 1e4"
done
for name in "${profilers[@]}"; do measure_cost "$name"; done
assert_sql "SELECT count(*) > 0 FROM stacks WHERE complete AND folded GLOB '*;level_47;*;level_1;serve;measure*'"
for ((round = 0; round < rounds; round++)); do
	add_round "CPU in all, profd over py-spy-native" "(${in_all[profd$round]}) / (${in_all[py-spy-native$round]})"
done
stop_gaps gaps
for name in "${profilers[@]}"; do measure_bad_stacks "$name"; done
