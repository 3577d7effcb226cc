#!/usr/bin/env bash
# The next daemon takes up what the last one was recording, after SIGTERM or SIGKILL, and nothing else.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"

start_daemon
start_target steady
detached=$target
start_target steady fork
spawn profctl attach --service kept --hz 50 --duration 1h "$target"
wait_until is_recorded "$target"
profctl attach "$detached"
profctl detach "$detached"

# Only a followed child is left of this one.
kill -USR1 "$target"
wait_until grep -q child target.log
child=$(sed -n 's/^child //p' target.log)
kill_at_exit "$child"
wait_until is_recorded "$child"
kill -KILL "$target"
stop_daemon

for signal in KILL TERM; do
	start_daemon
	wait_until status_has ".pid == $child and .service == \"kept\" and .hz == 50 and .samples > 0"
	assert_equal "$(profctl status --format json | jq length)" 1 "live recordings"
	kill "-$signal" "$daemon"
	wait "$daemon" || true
done

chmod 666 "$PROFD_SOCKET.resume"
start_daemon
logged 'could have been written by another user'
is_not_recorded "$child"
stop_daemon
