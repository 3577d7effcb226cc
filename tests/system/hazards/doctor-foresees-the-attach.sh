#!/usr/bin/env bash
# profctl doctor gives the reason that an attach would, with or without a daemon, and touches nothing.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"
need_ptrace
need strace

# diagnoses STATUS CHECK RESULT REGEX [PID]
diagnoses() {
	local status=0
	profctl doctor --format json "${@:5}" >findings || status=$?
	jq -er --arg text "$4" ".[] | select(.check == \"$2\" and .result == \"$3\" and (.detail | test(\$text))).detail" \
		findings || fail "no $3 for $2 matches /$4/: $(cat findings)"
	assert_equal "$status" "$1" "exit status"
}

# diagnoses_hazard TARGET VARIANT STATUS CHECK RESULT REGEX
diagnoses_hazard() {
	start_hazard "$1" "$2" || return 0
	lasting_maps >maps.before
	local sleeps
	sleeps=$(status_field "$target" voluntary_ctxt_switches)
	diagnoses "${@:3}" "$target"
	if [ "$subject" = limits.address-space ]; then
		# It keeps calling mmap, which sleeps while anyone reads its maps. The leak checker cannot run traced.
		ASAN_OPTIONS=detect_leaks=0 PROFD_SOCKET=$work/none strace -f -o calls -e trace=ptrace,openat \
			profctl doctor "$target" >/dev/null || true
		grep -q "/proc/$target" calls || fail "doctor was not seen to look at $subject"
		! grep ptrace\( calls || fail "$subject was traced"
	else
		assert_equal "$(status_field "$target" voluntary_ctxt_switches)" "$sleeps" "stops of $subject"
	fi
	lasting_maps | diff maps.before - || fail "$subject was changed"
	finish_hazard
}

diagnoses_all() {
	diagnoses_hazard sandboxed free 0 signal ok SIGURG
	diagnoses_hazard owns-signal handler 0 signal warning SIGRT
	diagnoses_hazard owns-signal all 1 process problem 'every signal'
	diagnoses_hazard limits address-space 1 process problem RLIMIT_AS
	diagnoses_hazard misleads generated-code 0 'generated code' warning 'perf map'
	diagnoses_hazard sandboxed strict 1 sandbox problem forbids
}

diagnoses 0 daemon ok 'none is running'
diagnoses_all
diagnoses 0 names warning stripped $$
[[ ! -e $PROFD_DB && ! -e $XDG_STATE_HOME ]] || fail "doctor left files behind"
assert_refused 2 'process id|pid|PID' profctl doctor none

start_daemon
diagnoses 0 database ok p.db
diagnoses_all
start_hazard sandboxed free
attach "$target"
diagnoses 0 process ok 'being recorded' "$target"
PROFD_SOCKET=$work/none diagnoses 1 process problem "profd with pid $daemon" "$target"
finish_hazard
stop_daemon
