#!/usr/bin/env bash
# A bad command line or a bad place gets one clear line, and changes nothing.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
no_pid=$(</proc/sys/kernel/pid_max)

assert_refused 2 'unknown option --bogus' profctl attach --bogus 1
assert_refused 2 'needs PID' profctl attach
assert_refused 2 'needs PID' profctl attach ''
assert_refused 2 "'redis' is not a process id" profctl attach redis
assert_refused 2 "'0' is not a process id" profctl attach 0
assert_refused 2 'not both' profctl attach --comm x "$no_pid"
for bad in --hz=0 --hz=10001 --hz=fast --clock=gpu --heap=0 --heap=2G --heap=lots --duration=0 --duration=soon \
	--stalls=-1ms --service= "--revision=$(printf %0256d 0)" $'--service=\xff'; do
	assert_refused 2 "^profctl: ${bad%%=*}" profctl attach "$bad" "$no_pid"
	assert_refused 2 "^profctl: ${bad%%=*}" profctl run "$bad" -- touch ran
done
assert_refused 2 'stalls-only needs a threshold' profctl attach --stalls-only "$no_pid"
assert_refused 1 "attach to $no_pid: no such process" profctl attach --heap "$no_pid"
assert_refused 1 'no process is named' profctl attach --comm "none${work##*.}"
assert_refused 1 'no process runs in the unit' profctl attach --unit "none${work##*.}"
assert_refused 2 'run needs' profctl run
assert_refused 127 'command not found' profctl run -- "none${work##*.}"
: >plain
assert_refused 126 'Permission denied' profctl run -- ./plain
assert_refused 2 'either PID... or --all' profctl detach
assert_refused 2 'either PID... or --all' profctl detach --all 1
assert_refused 2 'mark needs PID NAME' profctl mark 1
for verb in status 'detach --all' "mark $$ x"; do
	# shellcheck disable=SC2086
	assert_refused 1 'no profd is listening' profctl $verb
done

assert_refused 2 'unknown option' profd --bogus
assert_refused 2 'verbs are for profctl' profd status
assert_refused 1 'open none.conf: No such file' profd --config none.conf
assert_refused 1 'is not a socket' profd --config /dev/null --socket plain
assert_refused 1 'none/s.*No such file' profd --config /dev/null --socket none/s
assert_refused 1 'none/p.db: No such file' profd --config /dev/null --db none/p.db
[ ! -e "$PROFD_DB" ] || fail "a refused command made a database"

echo 'my notes, which are long enough to be taken for a header' | tee notes >notes.before
assert_refused 1 'not a profd database' profd --config /dev/null --db notes
assert_refused 1 'not a profd database' profctl --db notes run -- touch ran
cmp notes notes.before
mkdir broken && cp "$(command -v profctl)" broken/
assert_refused 1 'start .*/broken/profd: No such file' broken/profctl run -- touch ran
cp /bin/false broken/profd
assert_refused 1 'the connection was closed' broken/profctl run -- touch ran
[[ ! -e ran && ! -e $PROFD_SOCKET && -f plain ]] || fail "a refused command left a trace"

start_daemon
assert_refused 1 'another profd is already listening' profd --config /dev/null --db second.db
[ ! -e second.db ] || fail "the second daemon made a database"
start_target steady
assert_refused 1 'not being recorded' profctl detach "$target"
assert_refused 1 'not being recorded' profctl mark "$target" deploy
assert_refused 1 'no such process' profctl attach "$target" "$no_pid"
is_not_recorded "$target" || fail "half of a refused attach was done"
ln -s "$PROFD_SOCKET" link
assert_refused 2 'leave out --db or --socket' profctl --socket link --db other.db attach "$target"
stop_daemon
