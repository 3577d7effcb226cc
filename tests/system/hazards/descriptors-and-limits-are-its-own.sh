#!/usr/bin/env bash
# A target that reuses every descriptor, or is near one of its limits, keeps what it needs.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

start_daemon
survives descriptors
survives limits

# With so little to spare, a refusal that names the limit is as good as a recording.
records_or_refuses() {
	start_hazard "$1" "$2"
	take_fingerprint
	if profctl attach "${options[@]}" "$target" 2>attach.out; then
		await_samples
		detach "$target"
	else
		grep -E "$3" attach.out || fail "$subject: refused for another reason: $(cat attach.out)"
	fi
	assert_fingerprint_kept
	finish_hazard
}
records_or_refuses descriptors none-left 'descriptor|open files'
records_or_refuses limits address-space 'address space|RLIMIT_AS'

start_hazard limits pending-signals
attach "$target"
wait_until recording_has "$target" '.unsampled_threads > 0 and any(.notes[]; test("SIGPENDING|pending"))'
detach "$target"
finish_hazard

start_hazard limits dead-threads
attach "$target"
for _ in {1..12}; do ask '?'; done
assert_between "$(grep -c '^ClockID: -' "/proc/$target/timers")" 1 8 "CPU timers after more than 12 threads"
detach "$target"
finish_hazard
