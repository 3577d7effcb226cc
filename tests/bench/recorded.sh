# shellcheck shell=bash disable=SC2154
# Real recordings for the benchmarks of the history to grow from, and a stopwatch. For a script that has read lib.sh.
# The rate is high so that a few seconds show much of the variety of stacks.

replay() { "$BUILDDIR/tests/bench/replay" "$@"; }

# record_redis DB SECONDS
record_redis() {
	need redis-server redis-benchmark
	spawn redis-server --port 0 --unixsocket "$work/redis" --save '' >/dev/null
	local server=$spawned
	wait_until test -S "$work/redis"
	spawn redis-benchmark -s "$work/redis" -t set,get,incr,lpush,lpop,sadd,hset -r 10000 -n 100000 -P 16 -l -q >/dev/null
	profctl --db "$1" attach --clock user --hz 2000 --duration "$2s" "$server" >/dev/null 2>&1
	kill "$spawned" "$server"
}

# record_clang DB SECONDS
record_clang() {
	need clang++
	printf '#include <%s>\n' regex iostream map future random >source.cc
	echo 'int main() { std::map<int, std::regex> m; return std::regex_match("a", m[0] = std::regex("a+")); }' >>source.cc
	local until=$((SECONDS + $2))
	while [ $SECONDS -lt $until ]; do profctl --db "$1" run --quiet --clock user --hz 2000 -- clang++ -O2 -c source.cc 2>clang.log; done
}

# median_time WHAT COMMAND...: of three runs.
median_time() {
	local what=$1 began
	shift
	for _ in 1 2 3; do
		began=$EPOCHREALTIME
		"$@" >/dev/null 2>timed.log || fail "$*"
		echo "$began $EPOCHREALTIME"
	done | awk '{ print $2 - $1 }' | sort -g | awk -v what="$what" 'NR == 2 { printf "%8.3f s  %s\n", $1, what }'
}
