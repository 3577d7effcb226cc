#!/usr/bin/env bash
# The daemon takes a passed socket, and reports readiness, reloads, life and its end. The shipped units are valid.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
need systemd-socket-activate systemd-analyze

spawn python3 -uc '
import socket
notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
notify.bind("notify")
while True:
    print(notify.recv(4096).decode())' >notify.log
wait_until test -S notify
spawn systemd-socket-activate -l "$PROFD_SOCKET" -E "NOTIFY_SOCKET=$work/notify" -E WATCHDOG_USEC=200000 \
	-E ASAN_OPTIONS "$BUILDDIR/profd" --config /dev/null --db "$PROFD_DB" 2>profd.log
daemon=$spawned
wait_until daemon_answers

notified() { [ "$(grep -cx "$1" notify.log)" -ge "$2" ]; }
wait_until notified READY=1 1
wait_until notified WATCHDOG=1 3
kill -HUP "$daemon"
wait_until notified READY=1 2
notified RELOADING=1 1
stop_daemon
wait_until notified STOPPING=1 1
[ -S "$PROFD_SOCKET" ] || fail "it removed a socket that was not its own"

sed -E "s|=/[^ ]*bin/profd|=$BUILDDIR/profd|" "$BUILDDIR/etc/profd.service" >profd.service
cp "$SRCDIR/etc/profd.socket" .
systemd-analyze verify --recursive-errors=no --man=no ./profd.service ./profd.socket
! grep -E '^(SystemCall|MemoryDeny|LockPersonality|PrivateDevices|Protect(Kernel|Clock|Hostname)|Restrict)' profd.service ||
	fail "under a seccomp filter, profd cannot read a target's"
