#!/usr/bin/env bash
# Where the kernel reports new threads and children, the daemon seldom wakes for a steady process, and misses neither.
# shellcheck source=tests/system/host/lib.sh
. "$SRCDIR/tests/system/host/lib.sh"
run_alone
can_use_perf_events || skip "perf events are not permitted"

printf '%s\n' '[host]' 'usage = no' >profd.conf
start_daemon --config profd.conf
: >target.log
spawn in_machine "$targets/per_request" fork 400 1 wait >>target.log
target=$spawned
wait_until grep -qx ready target.log
profctl attach "$target"

# Polling alone takes ten wake-ups a second. Load only makes these three seconds longer, and the rate lower.
wakeups() { awk '/^voluntary_ctxt/ { print $2 }' "/proc/$daemon/status"; }
wakes_seldom() {
	local before began=$SECONDS
	before=$(wakeups)
	sleep 3
	[ $(($(wakeups) - before)) -lt $((4 * (SECONDS - began))) ]
}
wait_until wakes_seldom

# A script that runs some commands elsewhere on the machine ends the quiet only while it runs.
in_machine bash -c 'for _ in {1..200}; do /bin/true; done' &
wait $!
timeout_s=10 wait_until wakes_seldom

kill -USR1 "$target"
wait_until grep -q charged target.log
profctl detach "$target"
assert_between "$(sql "SELECT total(weight) / 4e8 FROM samples WHERE pid != $target AND leaf != '[unattributed]'")" 0.6 1.05 \
	"sampled share of a child that came after the quiet"
assert_sql "SELECT count(*) = 0 FROM gaps"

# A process that has its cgroup to itself is sampled by that cgroup's clock, which also sees its children's exits.
: >target.log
spawn in_machine "$targets/per_request" fork 1 1500 wait >>target.log
target=$spawned
wait_until grep -qx ready target.log
profctl attach --service alone "$target"
kill -USR1 "$target"
wait_until grep -q charged target.log
profctl detach "$target"
of_alone="FROM samples JOIN stacks ON stacks.id = stack_id WHERE service = 'alone'"
assert_between "$(sql "SELECT total(weight) / $(awk '/^charged/ { print $2 }' target.log) $of_alone")" 0.97 1.03 \
	"stored over charged CPU time"
assert_between "$(sql "SELECT total(weight * complete) / total(weight) $of_alone")" 0.9 1 "share on complete stacks"
