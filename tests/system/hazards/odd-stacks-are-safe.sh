#!/usr/bin/env bash
# Small stacks do not overflow, and wrong unwind data leads to no fault and no endless walk.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

start_daemon
survives stacks coroutine coroutine-in-thread own-alternate-stack deep
survives misleads

# Its alternate stack cannot be replaced while it is on it, which is most of the time.
start_hazard stacks small-alternate-stack
attach "$target"
wait_until recording_has "$target" '.samples >= 3 or (.unsampled_threads == 1 and any(.notes[]; test("stack")))'
recording "$target" '.notes'
detach "$target"
finish_hazard
