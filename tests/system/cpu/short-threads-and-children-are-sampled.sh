#!/usr/bin/env bash
# By default, threads and children too short for the agent get their stacks, and each nanosecond is stored once.
# shellcheck source=tests/system/cpu/lib.sh
. "$SRCDIR/tests/system/cpu/lib.sh"
run_alone
need_root
need make cc
can_use_perf_events || skip "perf events are not permitted"
start_daemon

# assert_accounted SERVICE CHARGED_NS [THREAD_EXITS_NS]
assert_accounted() {
	sql "SELECT service, cause, amount, message FROM notes WHERE service = '$1'"
	assert_between "$(sql "SELECT 1.0 * sum(weight) / $2 FROM samples WHERE service = '$1'")" 0.97 1.03 \
		"$1: stored over charged CPU time"
	# An inherited clock cannot sample an exit, and how long one takes depends on the machine. Those shares have bounds
	# of their own, below. profd measures it for children, and the target for its threads.
	local covered
	covered=$(share_of "$1" "complete AND leaf != '[unknown]' OR leaf = '[process exit]'")
	assert_between "$covered" "$(sql "SELECT 0.9 - 1.0 * ${3:-0} / $2")" 1 "$1: share on complete stacks or [process exit]"
}
charged() { awk '/^charged/ { total += $2 } END { printf "%.0f", total }' "$1"; }
thread_exits() { awk '/^charged/ { print $4 }' "$1"; }

# The kernel gives children's user and system time in steps of 10 ms, so a total can lack 20 ms however long the run.
# Runs with children are long enough for that to be well under 3%.
# So are the others, for the time that the main thread uses after the last kernel tick that happens to meet it.
run_ms=2500
for mode in thread fork; do
	for ms in 1 5 50; do
		profctl run --quiet --hz 250 --service $mode-$ms -- "$targets/per_request" $mode $ms $((run_ms / ms)) >out 2>run.log
		if [ $mode-$ms = thread-1 ]; then
			assert_between "$(sql "SELECT 1.0 * $(thread_exits out) / $(charged out)")" 0 0.2 "share of thread exits after 1 ms"
			assert_accounted $mode-$ms "$(charged out)" "$(thread_exits out)"
			assert_sql "SELECT count(*) > 0 FROM notes WHERE service = 'thread-1' AND message LIKE '%exiting%'"
		else
			assert_accounted $mode-$ms "$(charged out)"
		fi
	done
	# The first quarter of each request is in parse(). The bounds are over five standard deviations of 625 samples.
	assert_between "$(share_of $mode-5 "folded LIKE '%serve;parse%'")" 0.13 0.35 "$mode: share of a request's start"
done

# Children of one size take equally long to exit, however long they have worked.
exit_share() { share_of "$1" "leaf = '[process exit]'"; }
assert_between "$(exit_share fork-1)" 0.01 0.2 "share of exits after 1 ms"
for ms in 5 50; do
	assert_between "$(share_of fork-$ms "complete AND leaf != '[unknown]'")" 0.9 1 "fork-$ms: share on complete stacks alone"
done
assert_between "$(exit_share fork-50)" 0 0.03 "share of exits after 50 ms"
assert_sql "SELECT sum(count) + sum(complete) = 0 FROM samples JOIN stacks ON stacks.id = stack_id
	WHERE leaf = '[process exit]'"
profctl report --service fork-1 --by module >modules 2>/dev/null
grep -F '[process exit]' modules || fail "--by module does not show the exits as such"
profctl report --service fork-1 --focus 'process exit' >/dev/null 2>exits.log
grep -F 'which is not sampled' exits.log || fail "report does not explain [process exit]"

# The kernel charges these children to nobody.
profctl run --quiet --service unwaited -- "$targets/per_request" unwaited 5 100 >out
assert_between "$(sql "SELECT sum(weight) / 5e8 FROM samples WHERE service = 'unwaited'")" 1 1.25 \
	"stored over requested CPU time of children that nobody waits for"

profctl run --quiet --sampler perf --service outside -- "$targets/per_request" fork 5 500 >out
assert_accounted outside "$(charged out)"

# After an attach, profd first has to notice the time that it misses.
start_target per_request thread 5 500 wait
profctl attach --service attached "$target"
kill -USR1 "$target"
wait_until grep -q charged target.log
profctl detach "$target"
assert_accounted attached "$(charged target.log)"

cat >Makefile <<TEXT
all: sandboxed.o stacks.o waits.o forks.o masks.o altstacks.o sleeps.o transfers.o limits.o resets.o
%.o: $SRCDIR/tests/targets/hazards/%.c
	cc -O2 -D_GNU_SOURCE -I$SRCDIR -c \$<
TEXT
MAKEFLAGS='' profctl run --quiet --service build -- bash -c 'make -s -j2 && times >spent'
assert_accounted build "$(sed 's,[ms], ,g' spent | awk '{ s += $1 * 60 + $2 + $3 * 60 + $4 } END { printf "%.0f", s * 1e9 }')"
assert_between "$(share_of build "thread = 'cc1'")" 0.6 1 "share of the compiler proper"

# An ordinary user's events do not sample the kernel, so the time to start and end a thread is missing.
as_ordinary_user profctl run --quiet --service user -- per_request thread 10 250 >out
assert_accounted user "$(charged out)"
