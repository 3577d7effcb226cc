#!/usr/bin/env bash
# Work in short threads and children: how much of it gets a stack, how its total compares with the kernel's, and what
# the perf ring costs it, as a ratio to the same work unrecorded.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"

PATH=$(printf '%s:' /usr/lib/postgresql/*/bin)$PATH
need_root
need make cc postgres pgbench
rounds=${ROUNDS:-$(pick 5 1)}
taskset -cp "0-$target_cpu" $$ >/dev/null
start_daemon

# add_coverage FIGURE SERVICE CHARGED_NS
add_coverage() {
	add_round "$1: stored, % of the kernel's total" "$(sql "SELECT 100.0 * sum(weight) / $3 FROM samples WHERE service = '$2'")"
	add_round "$1: on complete stacks, %" "$(sql "SELECT 100 * total(weight * (complete AND leaf != '[unknown]')) / sum(weight)
		FROM samples JOIN stacks ON stacks.id = stack_id WHERE service = '$2'")"
	add_round "$1: on [process exit], %" "$(sql "SELECT 100 * total(weight * (leaf = '[process exit]')) / sum(weight)
		FROM samples WHERE service = '$2'")"
}

# measure FIGURE COMMAND...: the command prints the CPU time of all that it has started, as "charged NANOSECONDS".
runs=0
measure() {
	local figure=$1 alone recorded outside_us
	shift
	# The daemon reads each file once, which would otherwise count against the first round.
	[ -n "${BENCH_QUICK-}" ] || profctl run --quiet -- "$@" >/dev/null
	for ((round = 0; round < rounds; round++)); do
		alone=$("$@" | awk '/^charged/ { print $2 }')
		outside_us=$(daemon_cpu_us)
		runs=$((runs + 1))
		recorded=$(profctl run --quiet --service $runs -- "$@" | awk '/^charged/ { print $2 }')
		add_round "$figure: daemon and workers, % of its CPU time" "1e5 * ($(daemon_cpu_us) - $outside_us) / $recorded"
		add_round "$figure: CPU time, recorded over alone" "$recorded / $alone"
		add_coverage "$figure" $runs "$recorded"
	done
}

for mode in thread fork; do
	for ms in 1 5 50; do
		measure "a $mode for each request of $ms ms" "$targets/per_request" $mode $ms $(($(pick 2500 500) / ms))
	done
done

# A service has a cgroup to itself, and is sampled by that cgroup's clock.
enter_machine
mkdir "$unified$PROFD_CGROUP/service"
in_service() { echo 0 >"$unified$PROFD_CGROUP/service/cgroup.procs" && exec "$@"; }
serve_round() {
	: >target.log
	kill -USR1 "$target"
	wait_until grep -q charged target.log
	awk '{ print $2 }' target.log
}
for mode in thread fork; do
	figure="a $mode for each request of 1 ms, in a cgroup of its own"
	: >target.log
	spawn in_service "$targets/per_request" $mode 1 "$(pick 2500 1000)" wait >>target.log
	target=$spawned
	wait_until grep -qx ready target.log
	for ((round = 0; round < rounds; round++)); do
		alone=$(serve_round)
		profctl attach --service $((++runs)) "$target" 2>/dev/null
		outside_us=$(daemon_cpu_us)
		recorded=$(serve_round)
		add_round "$figure: daemon and workers, % of its CPU time" "1e5 * ($(daemon_cpu_us) - $outside_us) / $recorded"
		profctl detach "$target" 2>/dev/null
		add_round "$figure: CPU time, recorded over alone" "$recorded / $alone"
		add_coverage "$figure" $runs "$recorded"
	done
	kill "$target"
done

cat >Makefile <<TEXT
all: \$(notdir \$(patsubst %.c,%.o,\$(wildcard $SRCDIR/tests/targets/hazards/$(pick '' s)*.c)))
%.o: $SRCDIR/tests/targets/hazards/%.c
	cc -O2 -w -D_GNU_SOURCE -I$SRCDIR -I$SRCDIR/agent/sdk -c \$< -o /dev/null
TEXT
cat >build <<'TEXT'
MAKEFLAGS= make -s -j2 || exit
times >spent
sed 's,[ms], ,g' spent | awk '{ s += $1 * 60 + $2 + $3 * 60 + $4 } END { printf "charged %.0f\n", s * 1e9 }'
TEXT
measure "make" bash build

as_owner=(setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig QUIT)
mkdir pg
chown 65534 pg
export PGHOST=$work/pg PGUSER=bench PGDATABASE=postgres
"${as_owner[@]}" initdb --no-sync --auth trust -U bench pg/data >initdb.out
spawn in_service "${as_owner[@]}" postgres -D pg/data -k "$PGHOST" -c listen_addresses= -c fsync=off -c autovacuum=off 2>postgres.log
server=$spawned
wait_until pgbench -i -s 1 2>/dev/null
server_ns() {
	local pid
	for pid in "$server" $(pgrep -P "$server"); do cat "/proc/$pid/stat" 2>/dev/null || true; done |
		awk -v hz="$(getconf CLK_TCK)" '{ ticks += $14 + $15 + $16 + $17 } END { printf "%.0f", ticks * 1e9 / hz }'
}
# Prints the server's CPU time for a number of transactions, each on a new connection.
connect_often() {
	local before_ns
	before_ns=$(server_ns)
	pgbench -n -C -S -c 2 -t "$(pick 1500 250)" >/dev/null
	echo $(($(server_ns) - before_ns))
}
for ((round = 0; round < rounds; round++)); do
	alone=$(connect_often)
	profctl attach --service $((++runs)) "$server" 2>/dev/null
	recorded=$(connect_often)
	profctl detach "$server" 2>/dev/null
	add_round "pgbench -C: CPU time, recorded over alone" "$recorded / $alone"
	add_coverage "pgbench -C" $runs "$recorded"
done
kill -INT "$server"
wait "$server"
