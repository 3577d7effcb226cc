# shellcheck shell=bash
# What every system test starts with: a private directory, the built programs, and ways to wait and to assert.
# Run one test with: make check TESTS=tests/system/TOPIC/NAME.sh
set -eu -o pipefail

# Programs report their own paths without "..", which make leaves in this one.
SRCDIR=$(realpath "$SRCDIR")
export PATH="$BUILDDIR:$PATH:/usr/sbin:/sbin" LC_ALL=C.UTF-8
unset DEBUGINFOD_URLS
targets=$BUILDDIR/tests/targets
work=$(mktemp -d "${TMPDIR:-/tmp}/profd-test.XXXXXX")
chmod 755 "$work"
cd "$work"
export PROFD_SOCKET=$work/socket PROFD_DB=$work/p.db XDG_STATE_HOME=$work/state
# A daemon reads the usage only of processes in this cgroup, which does not exist unless the test makes it.
export PROFD_CGROUP=/${work##*/}.slice
export ASAN_OPTIONS=log_path=$work/sanitizer UBSAN_OPTIONS=log_path=$work/sanitizer:print_stacktrace=1
export TSAN_OPTIONS=${TSAN_OPTIONS-}:log_path=$work/sanitizer
started=()
timeout_s=$((90 * ${HAZARD_SLOWNESS:-1})) # HAZARD_SLOWNESS says how many times slower an emulated machine is.

finish() {
	local status=$? pid children
	# Only those that are still our children: a number may have been given out again.
	children=" $(pgrep -d ' ' -P $$ || true) "
	for pid in "${started[@]}"; do [[ $children != *" $pid "* ]] || kill -KILL "$pid" || true; done 2>/dev/null
	[ ${#started[@]} = 0 ] || wait "${started[@]}" 2>/dev/null || true
	if compgen -G "$work/sanitizer.*" >/dev/null; then
		cat "$work"/sanitizer.*
		status=1
	fi
	[ "$status" = 0 ] || [ "$status" = 77 ] || tail -n 40 "$work"/*.log >&2 2>/dev/null || true
	cd /
	rm -rf "$work"
	exit "$status"
}
trap finish EXIT
trap 'exit 1' INT TERM

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# Leaves out one part of a test that this machine cannot run. `./bootstrap check` counts these lines and repeats them.
skip_part() {
	echo "SKIP: $*" >&2
	[ "${CI-}" != true ] || fail "nothing may be skipped under CI=true"
}

# Leaves out the rest of the test.
skip() {
	skip_part "$@"
	exit 77
}

need() {
	local program
	for program; do command -v "$program" >/dev/null || skip "$program is not installed"; done
}

# has_protection_keys PART. Nothing can install them, and without them the hazard that PART tests does not exist.
has_protection_keys() {
	grep -qw ospke /proc/cpuinfo && return
	echo "NOT APPLICABLE: $1: this CPU has no protection keys" >&2
	return 1
}

need_root() { [ "$(id -u)" = 0 ] || skip "needs root"; }

# can_run_as_root PART: succeeds for root. For another user it reports that part of the test as skipped.
can_run_as_root() {
	[ "$(id -u)" != 0 ] || return 0
	skip_part "$1: needs root"
	return 1
}

# Asks the kernel, so that profd never decides whether its own test runs. Above 2, Debian denies all events to users.
can_use_perf_events() {
	[ -e /proc/sys/kernel/perf_event_paranoid ] &&
		{ [ "$(id -u)" = 0 ] || [ "$(</proc/sys/kernel/perf_event_paranoid)" -le 2 ]; }
}

# Tests attach to their daemon's siblings, which Yama forbids to ordinary users.
need_ptrace() {
	[ "$(id -u)" = 0 ] || [ "$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null || echo 0)" = 0 ] ||
		skip "Yama denies ptrace to this user"
}

# Runs a command in the background until the test ends, and sets $spawned.
spawn() {
	"$@" <&0 &
	spawned=$!
	started+=("$spawned")
}

# For a test whose bounds assume an idle machine, or which would starve the test beside it. `make check` runs no other
# test beside one that has this at the start of a line: see build-aux/run-test.
run_alone() { :; }

# Puts processes ahead of other programs, for a bound that assumes that they get a CPU when they want one.
prioritize() {
	local pid threads=()
	# Each thread has a priority of its own, and the daemon's tracers inherit that of a thread that already exists.
	for pid; do threads+=("/proc/$pid/task/"*); done
	renice -n -10 -p "${threads[@]##*/}" >/dev/null 2>&1 ||
		echo "not every priority could be raised, so load can fail this test"
}

# Waits for a condition: runs a command until it succeeds, for at most $timeout_s seconds.
wait_until() {
	local deadline=$((SECONDS + timeout_s))
	until "$@"; do
		[ "$SECONDS" -lt "$deadline" ] || fail "gave up waiting for: $*"
		sleep 0.05
	done
}

daemon_answers() { [ -S "$PROFD_SOCKET" ] && profctl status >/dev/null 2>&1; }

# Sets $daemon. Arguments go to profd.
# shellcheck disable=SC2120
start_daemon() {
	need_ptrace
	spawn profd --config /dev/null "$@" 2>>profd.log
	daemon=$spawned
	wait_until daemon_answers
}

stop_daemon() {
	kill -TERM "$daemon"
	wait "$daemon" || fail "profd exited with status $?"
}

# Starts tests/targets/NAME, waits for the line "ready" in target.log, and sets $target.
start_target() {
	local name=$1
	shift
	: >target.log
	spawn "$targets/$name" "$@" >>target.log 2>&1
	# shellcheck disable=SC2034
	target=$spawned
	wait_until grep -qx ready target.log
}

# Asks the stock shell, as a user would.
sql() { sqlite3 -readonly -cmd '.timeout 10000' "$PROFD_DB" "$1"; }
sql_true() { [ "$(sql "SELECT ($1)")" = 1 ]; }
assert_sql() { sql_true "$1" || fail "not true: $1"; }

# has_samples PID LEAF [COUNT]
has_samples() { sql_true "SELECT sum(count) >= ${3:-1} FROM samples WHERE pid = $1 AND leaf = '$2'"; }

assert_equal() { [ "$1" = "$2" ] || fail "${3:-values differ}: got '$1', expected '$2'"; }

# Like assert_equal, for two outputs of commands, which would also be equal if both commands had failed.
assert_same_output() {
	[ -n "$1" ] || fail "${3:-outputs}: the output is empty"
	assert_equal "$@"
}

# assert_no_match WHAT GREP-ARGUMENT...: unlike `! grep`, this also fails if a file is missing or the pattern is bad.
assert_no_match() {
	local status=0
	grep "${@:2}" || status=$?
	[ "$status" = 1 ] || fail "$1"
}

# assert_between VALUE LOW HIGH WHAT
assert_between() {
	echo "$4: $1 (expected $2..$3)"
	[[ $1 =~ ^-?[0-9]*\.?[0-9]+(e[-+]?[0-9]+)?$ ]] || fail "$4 is '$1', which is not a number"
	awk -v v="$1" -v low="$2" -v high="$3" 'BEGIN { exit !(v + 0 >= low && v + 0 <= high) }' ||
		fail "$4 is '$1', outside $2..$3"
}

# assert_status STATUS COMMAND...
assert_status() {
	local status=0
	"${@:2}" || status=$?
	assert_equal "$status" "$1" "exit status of ${*:2}"
}

# assert_refused STATUS REGEX COMMAND...: it exits so, with nothing on stdout and one line on stderr that matches.
assert_refused() {
	local expected=$1 pattern=$2 status=0
	shift 2
	"$@" >refused.out 2>refused.err || status=$?
	cat refused.err
	assert_equal "$status" "$expected" "exit status of $*"
	assert_equal "$(wc -l <refused.err)" 1 "lines on stderr"
	[ ! -s refused.out ] || fail "$* wrote to stdout"
	grep -qE -- "$pattern" refused.err || fail "the message does not match /$pattern/"
}

# Prints a loopback port that nothing listens on.
free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }
