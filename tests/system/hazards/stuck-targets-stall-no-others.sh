#!/usr/bin/env bash
# Targets get stuck on a file system in every way that blocks their observers. Other recordings go on all the while.
# shellcheck source=tests/system/hanging_fs.sh
. "$SRCDIR/tests/system/hanging_fs.sh"
start_hanging_fs
# With a rule, the daemon also reads about every process on the machine.
name=ruled${work##*.}
printf '[rule mine]\ncomm = %s\n' "$name" >profd.conf
start_daemon --config profd.conf
ctl() { timeout "$timeout_s" profctl "$@"; }

stuck=()
for way in exec memory strings; do
	echo "on a file system that hangs" >"backing/$way"
	start_target hazards/hangs "$way" "$fuse/$way"
	ctl attach --clock wall --stalls 1ms "$target"
	stuck+=("$target")
done
# These two run from it. One is killed while it hangs, which leaves the daemon with the last reference to its file.
for name in killed running; do
	cp "$targets/steady" "backing/$name"
	spawn "$fuse/$name" >"$name.log"
	wait_until grep -qx ready "$name.log"
	ctl attach --heap "$spawned"
	declare "$name=$spawned"
done
# The exit of this one waits to close a file.
start_target steady 3<"$fuse/memory"
closing=$target
ctl attach "$closing"
start_target steady
healthy=$target
ctl attach "$healthy"
ctl list >/dev/null

touch hang
kill -USR1 "${stuck[@]}"
# shellcheck disable=SC2154
kill -KILL "$killed" "$closing"
is_held() { grep -q "^held $1 " fuse.log; }
wait_until is_held "${stuck[0]}"
has_thread_held() { grep -qf <(find "/proc/$1/task" -mindepth 1 -maxdepth 1 -printf '^held %f \n') fuse.log; }
wait_until has_thread_held "${stuck[1]}"
wait_until is_held "$closing"
wait_until sql_true "SELECT end_reason = 'exit' FROM recordings WHERE pid = $closing"

# A reader makes the daemon flush every recording, and so touch every target.
ctl list >/dev/null || fail "the daemon does not answer"
before=$(sql "SELECT total(count) FROM samples WHERE pid = $healthy")
spawn profctl stack "${stuck[1]}" >/dev/null 2>&1
# shellcheck disable=SC2154
spawn profctl detach "$running" >/dev/null
cp "$targets/steady" "$name"
spawn "./$name" >/dev/null
wait_until sql_true "SELECT count(*) > 0 FROM recordings WHERE comm = '$name'"
assert_refused 1 'already being recorded' ctl attach "${stuck[0]}"
ctl run --quiet --heap --clock wall --service newcomer -- "$targets/steady" for 100
assert_sql "SELECT count(*) > 0 FROM samples WHERE service = 'newcomer' AND leaf = 'steady_work'"
wait_until sql_true "SELECT total(count) > $before + 10 FROM samples WHERE pid = $healthy"
ctl detach "$healthy"
assert_sql "SELECT count(*) = 1 FROM recordings WHERE pid = $healthy"

# Once the file system answers again, so do the targets that were stuck.
rm hang
wait_until sql_true "SELECT count(*) > 0 FROM recordings WHERE pid = ${stuck[0]} AND comm = 'sleep'"
stop_daemon
