#!/usr/bin/env bash
# A handler that interrupts a hook may return, fork, allocate or jump away. Nothing crashes, sticks or counts twice.
# shellcheck source=tests/system/heap/lib.sh
. "$SRCDIR/tests/system/heap/lib.sh"

is_older() { [ "$(ps -o etimes= -p "$target")" -ge "$1" ]; }

# hail DEED OPTION [AGE]
hail() {
	start_target heap/interrupted "$1"
	[ "$1" = returns ] || ! grep -qx 'no rseq' target.log || skip "the C library does not register threads for rseq"
	wait_until is_older "${3:-0}"
	profctl attach "$2" "$target"
	kill -USR1 "$target"
	wait_until grep -qxE 'enough|a child has crashed' target.log
}

# Sets $missing and $held.
end_hail() {
	kill -USR2 "$target"
	wait "$target" || fail "it ended with status $?"
	wait_until sql_true "SELECT ended IS NOT NULL FROM recordings WHERE id = $latest"
	wait_until sql_true "SELECT count(*) = 0 FROM samples WHERE recording_id = $latest AND leaf GLOB 'interrupted+*'"
	read -r _ _ _ _ held < <(sites | grep site_hailed)
	counted=$(sql "SELECT sum(count) FROM samples WHERE recording_id = $latest AND kind = 'alloc' AND leaf = 'site_hailed'")
	missing=$((2 * $(sed -n 's/^made //p' target.log) - counted))
}

start_daemon
for registered in 1 0; do
	GLIBC_TUNABLES=glibc.pthread.rseq=$registered hail returns --heap=1
	end_hail
	assert_equal "$missing $held" "0 0" "allocations missing and bytes left, with rseq=$registered"
done

hail allocates --heap=1
end_hail
assert_between "$missing" 0 "$(sql "SELECT heap_dropped FROM recordings WHERE id = $latest")" "missing, and said to be"
assert_sql "SELECT count(*) > 0 AND min(folded LIKE '%;main;%') FROM samples JOIN stacks ON id = stack_id
	WHERE kind = 'alloc' AND samples.leaf = 'site_in_handler'"

# Only once the program is 2 s old does the agent make system calls.
for age in 0 3; do
	hail forks --heap=4K $age
	end_hail
done

# Each jump leaves a ring taken, and there are fewer rings than jumps.
hail jumps --heap=1
profctl detach "$target"
wait_until has_no_hooks .
assert_sql "SELECT heap_dropped = 0 FROM recordings WHERE id = $latest"
kill -USR2 "$target"
wait "$target" || fail "it ended with status $?"
stop_daemon
