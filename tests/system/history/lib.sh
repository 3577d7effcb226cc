# shellcheck shell=bash
# What the tests of the history share.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"

# folded_noise SEED LINES: stacks that hardly repeat, one sample each.
folded_noise() {
	awk -v seed="$1" -v lines="$2" 'BEGIN { srand(seed); while (lines--) {
		stack = "main"; for (depth = 0; depth < 8; depth++) stack = stack ";f" int(rand() * 50); print stack, 1 } }'
}

# import_noise SERVICE AGE LINES
import_noise() {
	folded_noise $RANDOM "$3" >noise.folded
	profctl import --format folded --service "$1" --at "$2 ago" --duration 10s noise.folded >/dev/null 2>&1
}

disk_bytes() { stat -c %s "$PROFD_DB" "$PROFD_DB-wal" "$PROFD_DB-shm" | awk '{ sum += $1 } END { print sum }'; }
samples_of() { sql "SELECT total(count) FROM samples WHERE $1" | cut -d. -f1; }
target_cpu_ns() { cut -d' ' -f1 "/proc/$target/schedstat"; }
target_gets_past() { [ "$(target_cpu_ns)" -gt "$1" ]; }
assert_target_works() { wait_until target_gets_past $(($(target_cpu_ns) + 20000000)); }
status_says() { profctl status >status.out 2>&1 && grep -q "$1" status.out; }

# After the trouble: recording goes on by itself, and what was lost is counted and shown with its reason.
assert_recovers() {
	wait_until sql_true "SELECT total(samples) > 0 FROM gaps WHERE reason LIKE '%$1%'"
	wait_until has_samples "$target" steady_work $(($(samples_of "pid = $target AND leaf = 'steady_work'") + 1))
	profctl detach "$target"
	assert_sql "SELECT dropped >= (SELECT sum(samples) FROM gaps) AND samples = (SELECT sum(count) FROM samples WHERE
		pid = $target) FROM recordings WHERE pid = $target"
	profctl timeline --pid "$target" >timeline.out 2>&1
	grep "$1" timeline.out || fail "timeline does not show the loss: $(cat timeline.out)"
	assert_equal "$(sql 'PRAGMA integrity_check')" ok
}
