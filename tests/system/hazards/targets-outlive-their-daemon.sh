#!/usr/bin/env bash
# With its daemon killed or stopped a target runs on, and its agent falls silent. Meanwhile it is no other's.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

need strace

is_silent() { ! grep -q . "/proc/$1/timers"; }
uptime_cs() { tr -d . </proc/uptime | cut -d' ' -f1; }

start_daemon
start_hazard sandboxed chatty
take_fingerprint
attach "$target"
await_samples
count_ticks
[ "$ticks" -gt 0 ] || fail "strace sees no ticks even while recording"
first=("$daemon" "$target" "$subject")

export PROFD_SOCKET=$work/second PROFD_DB=$work/second.db
start_daemon
assert_refused 1 "another profd|already" profctl attach "$target"
start_hazard descriptors no-stdin
take_fingerprint
attach "$target"
await_samples

kill -STOP "${first[0]}"
kill -KILL "$daemon"
lost_cs=$(uptime_cs)
until is_silent "$target" && is_silent "${first[1]}"; do
	# The agent acts at its first tick past the lease, so the bound holds for a target that gets to run.
	overdue=$(($(uptime_cs) - lost_cs > 1000))
	count_ticks
	[ "$overdue" = 0 ] || is_silent "$target" || fail "the agent of a killed daemon still ticks after 10 s"
	[ "$overdue" = 0 ] || is_silent "${first[1]}" || fail "the agent of a stopped daemon still ticks after 10 s"
	sleep 0.3
done
echo "both silent after $((($(uptime_cs) - lost_cs) * 10)) ms"
count_ticks
assert_equal "$ticks" 0 "ticks after the lease"
assert_fingerprint_kept
finish_hazard

daemon=${first[0]} target=${first[1]} subject=${first[2]}
count_ticks
assert_equal "$ticks" 0 "ticks after the lease"
assert_fingerprint_kept

# Once the lease has run out another daemon may have the target, and the first must not take it back on waking.
rm -f "$PROFD_SOCKET.resume"
start_daemon
attach "$target"
kill -CONT "${first[0]}"
daemon=${first[0]} stop_daemon
await_samples
detach "$target"
assert_fingerprint_kept
finish_hazard
