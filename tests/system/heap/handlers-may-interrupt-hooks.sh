#!/usr/bin/env bash
# A handler that interrupts a hook may return, fork, allocate or jump away. Nothing crashes, sticks or counts twice.
# shellcheck source=tests/system/heap/lib.sh
. "$SRCDIR/tests/system/heap/lib.sh"

is_older() { [ "$(ps -o etimes= -p "$target")" -ge "$1" ]; }

# prepare DEED OPTION [AGE]
prepare() {
	start_target heap/interrupted "$1"
	[ "$1" = returns ] || need_sections
	wait_until is_older "${3:-0}"
	profctl attach "$2" "$target"
}

need_sections() {
	! grep -qx 'no rseq' target.log || skip "the C library does not register threads for rseq"
	grep -q 'HAVE_SECTIONS 1' "$BUILDDIR/config.h" || skip "this compiler cannot build restartable sequences"
}

hail() {
	kill -USR1 "$target"
	wait_until grep -qxE 'enough|a child has crashed' target.log
	! grep crashed target.log || fail "a fork was harmed"
}

finish_target() {
	kill -USR2 "$target"
	wait "$target" || fail "it ended with status $?"
}

# Sets $missing and $held.
count_hail() {
	hail
	finish_target
	wait_until sql_true "SELECT ended IS NOT NULL FROM recordings WHERE id = $latest"
	wait_until sql_true "SELECT count(*) = 0 FROM samples WHERE recording_id = $latest AND leaf GLOB 'interrupted+*'"
	read -r _ _ _ _ held < <(sites | grep site_hailed)
	counted=$(sql "SELECT sum(count) FROM samples WHERE recording_id = $latest AND kind = 'alloc' AND leaf = 'site_hailed'")
	missing=$((2 * $(sed -n 's/^made //p' target.log) - counted))
}

start_daemon
for registered in 1 0; do
	GLIBC_TUNABLES=glibc.pthread.rseq=$registered prepare returns --heap=1
	count_hail
	assert_equal "$missing $held" "0 0" "allocations missing and bytes left, with rseq=$registered"
done

prepare allocates --heap=1
count_hail
assert_between "$missing" 0 "$(sql "SELECT heap_dropped FROM recordings WHERE id = $latest")" "missing, and said to be"
assert_sql "SELECT count(*) > 0 AND min(folded LIKE '%;main;%') FROM samples JOIN stacks ON id = stack_id
	WHERE kind = 'alloc' AND samples.leaf = 'site_in_handler'"

echo "Forks while the rings are full, and once the program is old enough for the agent to make system calls"
prepare forks --heap=4K
kill -STOP "$daemon"
hail
kill -CONT "$daemon"
finish_target
prepare forks --heap=4K 3
hail
finish_target

echo "Each jump leaves a ring taken, and there are fewer rings than jumps"
prepare jumps --heap=1
hail
profctl detach "$target"
wait_until has_no_hooks .
assert_sql "SELECT heap_dropped = 0 FROM recordings WHERE id = $latest"
finish_target
stop_daemon
