#!/usr/bin/env bash
# Time to walk a stack against unw_backtrace() in the same handler, on redis's repeated stacks and clang's varied ones.
# BENCH_SECONDS is the load on each.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
need redis-server redis-benchmark clang
seconds=${BENCH_SECONDS:-20}
export WALK_RACE_BUILDER=$BUILDDIR/tests/bench/walk_table
race=(env "LD_PRELOAD=$BUILDDIR/tests/bench/walk_race.so")

# summarize NAME TARGET
summarize() {
	sort -k2,2n "$1.ticks" | awk -v name="$1" -v target="$2" '
		{ us[$1, ++n[$1]] = $2 / 1000; sum[$1] += $2 / 1000; frames[$1] += $3; lost += $1 == "profd" && !$3 }
		function at(who, share) { return us[who, int(n[who] * share) + 1] }
		function spread(who) {
			return sprintf("%s %.2f us (quartiles %.2f to %.2f, mean %.2f)", who, at(who, 0.5), at(who, 0.25),
				at(who, 0.75), sum[who] / n[who])
		}
		END {
			printf "%s, %d walks each of %.0f frames, %d incomplete\n  %s\n  %s\n", name, n["profd"],
				frames["profd"] / n["profd"], lost, spread("profd"), spread("unw_backtrace")
			printf "  ratio of medians %.2f (target %s)\n", at("profd", 0.5) / at("unw_backtrace", 0.5), target
		}'
}

WALK_RACE_LOG=redis.ticks spawn "${race[@]}" redis-server --port 0 --unixsocket redis.sock --save '' >redis.log
wait_until test -S redis.sock
timeout "$seconds" redis-benchmark -s redis.sock -l -q -P 16 -r 10000 -t set,get,incr,lpush,lpop,sadd,zadd >/dev/null || true
redis-cli -s redis.sock shutdown nosave
wait "$spawned"
summarize redis 0.75

deadline=$((SECONDS + seconds))
while [ "$SECONDS" -lt "$deadline" ]; do
	WALK_RACE_LOG=clang.ticks "${race[@]}" clang -O1 -c -o out.o "$SRCDIR/tests/targets/templates.cc"
done
summarize clang 0.25
