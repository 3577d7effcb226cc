#!/usr/bin/env bash
# On a full disk the target works on, no history is deleted, the loss is counted, and recording recovers.
if [ -z "${IN_NAMESPACE-}" ] && unshare --mount true 2>/dev/null; then
	IN_NAMESPACE=1 exec unshare --mount bash "$0"
fi
# shellcheck source=tests/system/history/lib.sh
. "$SRCDIR/tests/system/history/lib.sh"
mkdir disk
[ -n "${IN_NAMESPACE-}" ] || skip "cannot make a mount namespace"
mount -t tmpfs -o size=8m tmpfs disk || skip "cannot mount a small file system"
trap 'status=$?; umount --lazy "$work/disk"; (exit $status) && finish || finish' EXIT

export PROFD_DB=$work/disk/p.db
import_noise earlier 1h 1000
start_daemon
start_target steady
profctl attach --timeline "$target"
wait_until has_samples "$target" steady_work
! cat /dev/zero >disk/filler 2>/dev/null || fail "the disk did not fill"

# The WAL may still have room to use again.
use_up_room() { ! import_noise more 1m 1000 && status_says 'disk is full'; }
wait_until use_up_room
assert_target_works
assert_equal "$(samples_of "service = 'earlier'")" 1000 "earlier samples"
profctl report --service earlier >/dev/null

rm disk/filler
assert_recovers 'disk is full'
assert_equal "$(samples_of "service = 'earlier'")" 1000 "earlier samples"
stop_daemon
