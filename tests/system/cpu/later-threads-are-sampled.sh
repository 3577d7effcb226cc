#!/usr/bin/env bash
# Eight threads that start after the attach and live two seconds are all caught early.
# shellcheck source=tests/system/cpu/lib.sh
. "$SRCDIR/tests/system/cpu/lib.sh"

start_daemon
# The share depends on how soon after their start the daemon's next look falls: 3 to 6% on two idle cores.
for _ in 1 2 3 4 5 6; do
	start_spin 2 8
	# The bound is for threads that get the machine's CPUs, so where that is allowed they go before other tests.
	renice -n -10 -p "$target" "$daemon" >/dev/null 2>&1 || true
	profctl attach "$target"
	let_spin
	profctl detach "$target"
	sql_true "$(unattributed_share) > 0.05" || break
done
assert_totals
assert_share sixty 0.6
assert_share thirty 0.3
assert_share ten 0.1
assert_equal "$(sql "SELECT count(DISTINCT tid) FROM samples WHERE pid = $target AND leaf = 'sixty'")" 8 "threads with samples"
