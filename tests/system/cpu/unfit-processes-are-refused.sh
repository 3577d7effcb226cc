#!/usr/bin/env bash
# What cannot be recorded gets one line naming the cause, and nothing is changed.
# shellcheck source=tests/system/cpu/lib.sh
. "$SRCDIR/tests/system/cpu/lib.sh"

need strace
refuse() {
	local before=
	[ ! -r "/proc/$2/maps" ] || before=$(cat "/proc/$2/maps" 2>/dev/null || true)
	assert_refused 1 "$1" profctl attach "${@:3}" "$2"
	[ -z "$before" ] || assert_equal "$(cat "/proc/$2/maps")" "$before" "its mappings"
}
state_is() { grep -q "^State:.$2" "/proc/$1/status"; }

start_daemon
true &
gone=$!
wait $gone
refuse 'no such process' $gone

# The child exits once its parent has become sleep, which never waits for it.
# shellcheck disable=SC2016
spawn sh -c 'until grep -qx sleep /proc/$$/comm; do :; done & echo $! >zombie; exec sleep 600'
wait_until test -s zombie
wait_until state_is "$(cat zombie)" Z
refuse 'is a zombie' "$(cat zombie)"

if [ "$(cat /proc/2/comm 2>/dev/null)" = kthreadd ]; then
	refuse 'is a kernel thread' 2
else
	skip_part "refusing a kernel thread: none is visible in this pid namespace"
fi

start_target pause32
refuse 'is a 32-bit process' "$target"
refuse 'is a 32-bit process' "$target" --sampler perf

start_spin 0.3
spawn strace -o /dev/null -p "$target"
tracer=$spawned
wait_until grep -q "^TracerPid:.$tracer" "/proc/$target/status"
refuse "traced by process $tracer \(strace\)" "$target" --sampler agent
kill "$tracer"
wait "$tracer" || true
assert_equal "$(sql 'SELECT count(*) FROM recordings')" 0 "recordings after refusals"

profctl attach "$target"
refuse 'already being recorded' "$target"
let_spin
wait_until has_samples "$target" sixty
assert_equal "$(sql 'SELECT count(*) FROM recordings')" 1 "recordings after a second attach"
stop_daemon

# Another thread's exec ends a stopped thread. That it then has no registers says nothing about its word size.
spawn env LD_PRELOAD="$targets/no-registers.so" ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0" \
	profd --config /dev/null 2>>profd.log
wait_until daemon_answers
start_target steady
assert_refused 1 'a thread ended or called exec' profctl attach --sampler agent "$target"
