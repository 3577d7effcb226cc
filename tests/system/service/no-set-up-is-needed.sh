#!/usr/bin/env bash
# With no daemon, attach and run start a private one, which the user's other commands find.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
need_ptrace
export XDG_STATE_HOME
XDG_STATE_HOME=$work/$(printf 'deep%.0s' {1..30}) # Longer than a socket's address.
unset PROFD_DB
PROFD_DB=$XDG_STATE_HOME/profd/profd.db

start_target steady
spawn profctl attach "$target" >report.log
wait_until is_recorded "$target"
profctl mark "$target" hello
wait_until has_work "$target"
kill -INT "$spawned"
wait "$spawned"
grep steady_work report.log
assert_sql "SELECT count(*) = 1 FROM markers WHERE name = 'hello'"

# It ends with its target.
spawn profctl attach --quiet "$target" >report.log
wait_until is_recorded "$target"
kill "$target"
wait "$spawned"
[ ! -s report.log ] || fail "--quiet printed a report"

# It does not outlive a profctl that is killed.
start_target steady
spawn profctl attach "$target"
wait_until is_recorded "$target"
private=$(pgrep -P "$spawned")
kill -KILL "$spawned"
wait_until has_ended "$private"
assert_sql "SELECT count(*) = 3 AND count(ended) = 3 FROM recordings"
assert_equal "$(ls "$XDG_STATE_HOME/profd/private")" '' "sockets left"

# Several at once share the file.
runs=()
for i in 1 2 3; do
	spawn profctl run --service "run$i" -- "$targets/steady" for 100 2>"run$i.log"
	runs+=("$spawned")
done
for pid in "${runs[@]}"; do wait "$pid"; done
assert_sql "SELECT count(DISTINCT service) = 3 FROM samples WHERE service LIKE 'run_'"
