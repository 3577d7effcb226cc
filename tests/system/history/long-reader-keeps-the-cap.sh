#!/usr/bin/env bash
# A reader that holds a transaction pauses writes; the cap holds, no history goes, and recording recovers.
# shellcheck source=tests/system/history/lib.sh
. "$SRCDIR/tests/system/history/lib.sh"
cap=$((4 << 20))
printf '[storage]\nmax-size = 4 MiB\n' >profd.conf
start_daemon --config profd.conf
import_noise earlier 1h 1000
start_target steady
profctl attach --timeline "$target"

mkfifo questions
exec 7<>questions
spawn sqlite3 -readonly "$PROFD_DB" <questions >reader.log 7>&-
echo "BEGIN; SELECT 'reading', count(*) FROM samples;" >&7
wait_until grep -q reading reader.log
# Each question makes the daemon commit.
paused() {
	profctl list >/dev/null 2>&1
	[ "$(disk_bytes)" -le $cap ] || fail "$(disk_bytes) bytes are past the cap"
	status_says 'a reader holds a transaction open'
}
wait_until paused
assert_target_works
paused || fail "writes went on"

echo 'COMMIT;' >&7
assert_recovers 'a reader holds'
assert_equal "$(samples_of "service = 'earlier'")" 1000 "earlier samples"

# With the reader gone, the cap is kept by deleting the oldest.
oldest_gone() {
	import_noise later 1m 2000 || true
	[ "$(disk_bytes)" -le $cap ] || fail "$(disk_bytes) bytes are past the cap"
	[ "$(samples_of "service = 'earlier'")" = 0 ]
}
wait_until oldest_gone
assert_between "$(samples_of "service = 'later'")" 10000 1e9 "later samples"
stop_daemon
