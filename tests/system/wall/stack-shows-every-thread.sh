#!/usr/bin/env bash
# profctl stack gives every thread's stack, grouped, with or without a daemon or a recording, and disturbs no call.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
need jq
need_ptrace

# Lines of: name, number of threads, state, whether complete, functions from the root.
read_stacks() {
	profctl stack --format json "$target" |
		jq -r '.[] | [.threads[0].name, (.threads | length), .state, .complete, ([.frames[].function] | reverse | join(";"))]
			| join(" ")' >stacks.log
}

has() { grep -qE "^$1" stacks.log; }

# Whether every thread that is going to block for good has done so.
have_blocked() { ! grep -hvE '\((spinner|mixed|poller)\)|\) S ' "/proc/$target"/task/*/stat >/dev/null; }

# The poller wakes three times a second, and may then wait for a CPU.
shows_all() {
	read_stacks
	has 'waiter 1 futex true .*;run_thread;waiter;.*pthread_mutex_lock' &&
		has 'holder 1 clock_nanosleep true .*;run_thread;holder;sleep_for;' &&
		has 'spinner 1 running true .*;run_thread;spinner;compute_for' &&
		has 'poller 1 (epoll_wait true .*;run_thread;poller;|running true .*;run_thread;poller)' &&
		has 'writer 1 write true .*;run_thread;writer;' &&
		has 'reader 1 read true .*;run_thread;reader;read_into_buffer;' &&
		has 'allocator 1 read true .*;run_thread;allocator;read_into_alloca;' &&
		has 'idler 30 pause true .*;run_thread;idler;' &&
		has 'waiters(-fp)? 1 pause true _start;.*;main;idler;'
}

start_target waiters-fp 30
wait_until have_blocked
shows_all || fail "a thread's stack is wrong"
profctl stack "$target" >plain.log
grep -qE '^30 threads, pause: [0-9]+ idler, .* and 22 more$' plain.log || fail "idle threads are not grouped"
grep -qE '^  #[0-9]+ +holder at .*waiters.c:[0-9]+ in waiters-fp$' plain.log || fail "a frame lacks its line"
assert_equal "$(profctl stack --format csv "$target" | grep -c ',idler,pause,.*,run_thread,')" 30 "rows of CSV"
assert_no_match "something was left in the target" memfd: "/proc/$target/maps"
assert_equal "$(cat target.log)" ready "the target's output"

if can_run_as_root "refusing another user"; then
	mkdir -m 777 other
	cp "$BUILDDIR"/prof{d,ctl} other
	assert_refused 1 'another user|not permitted|ermission' setpriv --reuid 65534 --regid 65534 --clear-groups \
		other/profctl --db other/p.db stack "$target"
fi

# A stopped process stays stopped.
kill -STOP "$target"
all_stopped() { ! grep -h '^State' "/proc/$target"/task/*/status | grep -qv 'T (stopped)'; }
wait_until all_stopped
read_stacks
has 'spinner 1 stopped true .*;spinner;' || fail "a stopped thread has no stack"
wait_until all_stopped
kill -KILL "$target"
wait "$target" || true
assert_refused 1 'no such process|No such process|has exited' profctl stack "$target"

start_daemon
start_target waiters 30
wait_until have_blocked
profctl attach "$target"
for _ in 1 2 3; do
	wait_until have_blocked
	shows_all || fail "a thread's stack is wrong during a recording"
done
wait_until has_samples "$target" compute_for
profctl detach "$target"
assert_equal "$(cat target.log)" ready "the target's output"

# Each stop of this thread finds it about to take a sample.
start_target long_calls
profctl attach --hz 999 "$target"
wait_until sql_true "SELECT sum(count) > 0 FROM samples WHERE pid = $target"
for _ in 1 2 3; do
	read_stacks
	has 'long_calls 1 running true _start;.*;main' || fail "a thread in long system calls has no stack: $(<stacks.log)"
done
