#!/usr/bin/env bash
# profctl doctor gives the reason that an attach would, with or without a daemon, and touches nothing.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"
need_ptrace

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
	# That one keeps calling mmap, which sleeps while anyone reads its maps.
	[ "$subject" = limits.address-space ] ||
		assert_equal "$(status_field "$target" voluntary_ctxt_switches)" "$sleeps" "stops of $subject"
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
