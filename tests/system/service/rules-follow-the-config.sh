#!/usr/bin/env bash
# Rules pick up processes as they appear, and follow a reload; a bad reload changes nothing.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
copy_steady comm && by_comm=$name
copy_steady exe && by_exe=$name
ln -s "$by_exe" link

write_config() {
	printf '[rule one]\ncomm = %s\nservice = %s\n[rule two]\nexe = %s\nservice = two\n' "$by_comm" "$1" "$work/link" >profd.conf
}
reload() {
	: >profd.log
	kill -HUP "$daemon"
	wait_until logged "$1"
}

write_config one
start_steady "./$by_comm"
early=$target
start_daemon --config profd.conf
wait_until status_has ".pid == $early and .service == \"one\""
wait_until has_work "$early"

# One that only comes to match later, by exec.
start_target steady exec "./$by_exe"
late=$target
start_steady "./$by_comm"
wait_until is_recorded "$target"
is_not_recorded "$late" || fail "a process that fits no rule was attached"
kill -USR1 "$late"
wait_until status_has ".pid == $late and .service == \"two\" and .id > 0"

# A detach stands, even after the rule has had its next turn.
profctl detach "$early"
printf '[rule one]\r\ncomm = x\r\nhz = many\r\n' >profd.conf
reload "the old settings stay: profd.conf:3: hz: 'many'"
kill -KILL "$target"
start_steady "./$by_comm"
wait_until status_has ".pid == $target and .service == \"one\" and .id > 0"
is_not_recorded "$early" || fail "the rule undid a detach"

write_config renamed
reload reloaded
wait_until status_has ".pid == $target and .service == \"renamed\""
assert_sql "SELECT count(*) = 1 AND count(ended) = 0 FROM recordings WHERE pid = $late"

: >profd.conf
reload reloaded
wait_until sql_true 'SELECT count(*) = count(ended) FROM recordings'
stop_daemon
