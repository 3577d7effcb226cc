#!/usr/bin/env bash
# Runs only in the guest, on the installed package: the shipped units record a sandboxed service across restarts.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
[ -e /etc/check-vm ] || skip "it changes the system, so it runs only under make check-vm"
PATH=/usr/local/bin:/usr/sbin:/usr/bin
# shellcheck source=tests/system/fleet/clickhouse.sh
. "$SRCDIR/tests/system/fleet/clickhouse.sh"
unset PROFD_SOCKET PROFD_DB XDG_STATE_HOME
PROFD_DB=/var/lib/profd/profd.db
spawn journalctl --follow --lines all -o cat -u profd -u profd-ship -u sandboxed >journal.log

systemctl is-active profd.service profd.socket
systemctl is-enabled profd.service profd.socket
assert_equal "$(systemctl is-enabled profd-ship)" disabled
assert_equal "$(stat -c '%U:%G %a' /run/profd/socket "$PROFD_DB" | xargs)" 'root:profd 660 root:profd 640'
main_pid() { systemctl show -P MainPID "$1"; }
grep -qP '^Seccomp:\t0' "/proc/$(main_pid profd)/status" || fail "the unit puts profd under a seccomp filter"

install "$targets/steady" /usr/local/bin/
cat >/etc/systemd/system/sandboxed.service <<UNIT
[Service]
ExecStart=/usr/local/bin/steady
DynamicUser=yes
CapabilityBoundingSet=
SystemCallFilter=@system-service
SystemCallArchitectures=native
MemoryDenyWriteExecute=yes
LockPersonality=yes
RestrictNamespaces=yes
RestrictAddressFamilies=AF_UNIX
PrivateNetwork=yes
PrivateDevices=yes
PrivateUsers=yes
ProtectKernelTunables=yes
ProtectProc=invisible
UNIT
systemctl daemon-reload
systemctl start sandboxed

printf '[rule box]\nunit = sandboxed\nhz = fast\n' >>/etc/profd.conf
! systemctl reload profd || fail "a bad config was reloaded"
in_journal() { journalctl -o cat "${@:2}" | grep -- "$1"; }
wait_until in_journal "/etc/profd.conf:[0-9]*: hz: 'fast'" -p err
sed -i '/hz = fast/d' /etc/profd.conf
systemctl reload profd
first=$(main_pid sandboxed)
wait_until has_work "$first"
wait_until in_journal 'rule box: attached' "OBJECT_PID=$first" OBJECT_SYSTEMD_UNIT=sandboxed.service

systemctl restart sandboxed
second=$(main_pid sandboxed)
wait_until has_work "$second"
assert_sql "SELECT count(*) = 2 FROM recordings WHERE unit = 'sandboxed.service' AND pid IN ($first, $second)"
echo "picked up after $(sql "SELECT max(started) - min(ended) FROM recordings") s"

# A member of the group records its own process through the daemon, which Yama would forbid it to do alone.
member=(setpriv --reuid 61001 --regid 61001 --groups "$(getent group profd | cut -d: -f3)")
start_steady "${member[@]}" steady
"${member[@]}" profctl attach "$target"
assert_refused 1 'another user' "${member[@]}" profctl detach "$second"

# The watchdog's signal, a restart, and a stop followed by a start through the socket: each time both go on.
is_sampled() { status_has ".pid == $1 and .samples > 0"; }
has_restarted() { [[ ! $(main_pid profd) =~ ^(0|$1)$ ]]; }
for action in 'kill -s ABRT --kill-whom=main' restart stop; do
	before=$(main_pid profd)
	# shellcheck disable=SC2086
	systemctl $action profd.service
	[ "$action" = stop ] || wait_until has_restarted "$before"
	wait_until is_sampled "$target"
	wait_until is_sampled "$second"
done
assert_equal "$(main_pid sandboxed)" "$second" "the service's pid"

# The shipper's unit, with a password that only root can read.
http[only]=$(free_port) tcp[only]=$(free_port)
configure_server only
start_server only
echo "PROFD_SHIP_TO=http://127.0.0.1:${http[only]}" >/etc/profd-ship.env
(umask 077 && echo shipper:s3cret:word >/etc/profd-ship.credentials)
systemctl start profd-ship
is_shipped() { profctl report --fleet "http://127.0.0.1:${http[only]}" --service sandboxed 2>/dev/null | grep steady_work; }
wait_until is_shipped
systemctl stop profd-ship
assert_equal "$(systemctl show -P Result profd-ship)" success "the end of the shipper"
kill_server only

profctl detach --all
profctl attach --unit sandboxed --clock user --duration 1s --service by-hand
assert_sql "SELECT count(*) > 0 FROM samples WHERE service = 'by-hand' AND leaf = 'steady_work'"
systemctl stop sandboxed profd.socket profd.service
"${member[@]}" profctl report --service sandboxed --since 1h | grep steady_work

# With no daemon Yama refuses the same attach, and says so.
install -d -o 61001 home
assert_refused 1 'ptrace_scope' env HOME="$work/home" "${member[@]}" profctl attach "$target"

dpkg --purge profd
for path in /usr/bin/profd /etc/profd.conf /var/lib/profd; do [ ! -e "$path" ] || fail "purging left $path"; done
