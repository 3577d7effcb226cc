# shellcheck shell=bash
# Drives the self-checking targets of tests/targets/hazards. HAZARD_OPTIONS adds recording options, such as --heap.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
need jq sqlite3
ulimit -c 0

hazards=$targets/hazards
read -ra extra_options <<<"${HAZARD_OPTIONS-}"
options=(--hz 250 "${extra_options[@]}")
subject_options=()
ticks_for_long=false
launcher=() # What start_hazard puts before the target's command.
subject=    # The current target and variant, which also name its mailbox and its log.
windows=$SRCDIR/tests/system/hazards/windows

: >events # What each target went through, and the windows that it hit; see windows.awk.

# A read of this with a timeout sleeps without starting a process. Bash has been seen to miss the timeout and wait for
# ever, so a line comes every few seconds.
mkfifo silence
spawn sh -c 'while sleep 5; do echo 1<>silence; done' >/dev/null 2>&1

# Like wait_until, but polls every 3 ms. Use it for conditions that start no process.
poll_until() {
	local deadline=$((SECONDS + timeout_s))
	until "$@"; do
		[ "$SECONDS" -lt "$deadline" ] || fail "$subject: gave up waiting for: $*"
		read -rt 0.003 <>"$work/silence" || true
	done
}

is_alive() {
	local stat fields
	read -r stat 2>/dev/null <"/proc/$1/stat" || { [ -e "/proc/$1" ] && return; } || return 1
	# A main thread that has ended before the others also shows as a zombie, as does one that another thread's exec
	# replaces. So the state and the number of threads must come from one reading.
	# shellcheck disable=SC2206
	fields=(${stat##*) })
	[[ ${fields[0]} != Z || ${fields[17]} != 1 ]]
}

has_ended() { ! is_alive "$1"; }

# status_field PID KEY, from /proc
status_field() { awk -v key="$2:" '$1 == key { print $2 }' "/proc/$1/status" 2>/dev/null || true; }

died() {
	local status=0
	wait "$target" || status=$?
	fail "$subject ended with status $status: $(cat "$subject.log")"
}

is_ready_or_ended() { [[ $(<"$subject.log") == *ready* ]] || has_ended "$target"; }

# start_hazard TARGET VARIANT: sets $target and $subject. Returns 1, saying why, if this machine cannot run it.
start_hazard() {
	subject=$1.$2 ticks_for_long=false
	# These variants test the effect of a ptrace stop. On the CPU clock, a tick could also interrupt io_uring_enter.
	case $2 in
	io_uring_enter | submit-and-wait) subject_options=(--clock user) ;;
	*) subject_options=() ;;
	esac
	printf . >"$subject.mailbox"
	chmod 666 "$subject.mailbox"
	: >"$subject.log"
	HAZARD_MAILBOX=$work/$subject.mailbox spawn "${launcher[@]}" "$hazards/$1" "$2" >>"$subject.log" 2>&1
	target=$spawned
	poll_until is_ready_or_ended
	if [[ $(<"$subject.log") == *unsupported:* ]]; then
		skip_part "$subject: $(<"$subject.log")"
		return 1
	fi
}

has_answered() {
	local byte alive=true
	is_alive "$target" || alive=false
	read -rn1 byte <"$subject.mailbox"
	[ "$byte" = . ] || { $alive && return 1; } || died
}

# ask REQUEST: see hazard.h.
ask() {
	printf %s "$1" 1<>"$subject.mailbox"
	poll_until has_answered
}

# count_event UNIT [AMOUNT]: the units are those of windows.txt.
count_event() { echo "$subject | $1 | ${2:-1}" >>events; }
bound_windows() { awk -v slowness="${HAZARD_SLOWNESS:-1}" -f "$windows.awk" "$windows.txt" "$work/events"; }

# Fails if the target has hit a window that is not documented, or a documented one too often.
check_windows() {
	[[ $(<"$subject.log") == *window:* ]] || return 0
	sed -n "s/^window: /$subject | window | /p" "$subject.log" >>events
	bound_windows >windows.out || fail "$subject hit a window more often than it may:"$'\n'"$(<windows.out)"
}

finish_hazard() {
	local cpu_ns
	if $ticks_for_long; then
		read -r cpu_ns _ <"/proc/$target/schedstat" || died
		count_event second "${cpu_ns}e-9"
	fi
	ask q
	wait "$target" || fail "$subject ended with status $?: $(cat "$subject.log")"
	check_windows
	rm "$subject.log"
}

attach() {
	profctl attach "${options[@]}" "${subject_options[@]}" "$@" >attach.out 2>&1 || fail "$subject: $(cat attach.out)"
	[[ $(<attach.out) != *'must leave it alone'* ]] || fail "$subject got no agent: $(cat attach.out)"
	count_event cycle
	[[ $* == *--duration* ]] || ticks_for_long=true
}

detach() { profctl detach "$@" >detach.out 2>&1 || fail "$subject: $(cat detach.out)"; }

# recording PID FILTER: applies a jq filter to its entry in the status.
recording() { profctl status --format json | jq -er ".[] | select(.pid == $1) | $2"; }
recording_has() {
	is_alive "$target" || died
	recording "$@" >/dev/null
}

await_samples() {
	local before
	before=$(recording "$target" .samples) || before=0
	wait_until recording_has "$target" ".samples >= $before + 3"
}

has_named_samples() { profctl report >/dev/null 2>&1 && has_samples "$@"; }

# What a detach must leave as it found it. Ask the target to hold still first.
fingerprint() {
	grep -hE '^(SigBlk|SigIgn|SigCgt|TracerPid)' /proc/"$1"/task/*/status | sort | uniq -c
	echo "timers: $(grep -c ^ID "/proc/$1/timers")"
	echo "open files: $(find "/proc/$1/fd" -type l -printf '%l\n' | sort -u | wc -l)"
}

take_fingerprint() {
	ask h
	fingerprint "$target" >"$subject.before"
	ask '?'
}

assert_fingerprint_kept() {
	ask h
	fingerprint "$target" >"$subject.after"
	# These targets catch no signal themselves, and write back whatever they have read. That bit is SIGURG's.
	if [[ $subject == restores.* ]] && grep -q 'SigCgt:.0*400000$' "$subject.after"; then
		echo 'window: a saved handler was put back after the detach' >>"$subject.log"
		sed -i '/SigCgt/s/400000$/000000/' "$subject.after"
	fi
	diff "$subject.before" "$subject.after" || fail "$subject was left changed"
	ask '?'
}

# Sweeps the length of a recording from 1 to 16 ms, so that detaching meets a tick at every distance.
cycle_count=0
cycle() { attach --duration "$((1 + cycle_count++ * 7 % 16))ms" "$@"; }

# profd may decline a target that keeps calling exec or gets no CPU, since it finds no safe moment to stop it.
assert_declined() {
	grep -qE 'no thread can be stopped|called exec during|still finishing an earlier' attach.out ||
		fail "$subject: $(cat attach.out)"
	count_event declined
}

# try_cycle [MILLISECONDS]: fails if profd declined. report_windows bounds how often it may.
try_cycle() {
	if ! profctl attach "${options[@]}" "${subject_options[@]}" --duration "${1:-$((1 + cycle_count++ * 7 % 16))}ms" \
		"$target" >attach.out 2>&1; then
		assert_declined
		return 1
	fi
	count_event cycle
}

# Prints a target's ordinary variants, as far as this CPU has their hazard.
variants_of() {
	local variant
	"$hazards/$1" | while read -r variant; do
		[ "$variant" = protection-key ] && ! has_protection_keys "$1.$variant" || echo "$variant"
	done
}

# list_variants TARGET [VARIANT...]: sets $variants to those named, or else to the target's ordinary ones.
list_variants() {
	variants=("${@:2}")
	[ $# -gt 1 ] || mapfile -t variants < <(variants_of "$1")
	[ ${#variants[@]} -gt 0 ] || fail "$1 lists no variants"
}

# survives TARGET [VARIANT...]: each variant, or each ordinary one, is sampled, stays right and is left as it was.
survives() {
	local variant variants
	list_variants "$@"
	for variant in "${variants[@]}"; do
		start_hazard "$1" "$variant" || continue
		take_fingerprint
		attach "$target"
		await_samples
		ask '?'
		detach "$target"
		cycle "$target"
		cycle "$target"
		assert_fingerprint_kept
		finish_hazard
		echo "survives: $subject"
	done
}

# Under --sampler auto, a perf ring then samples it, says why, and changes nothing either.
sampled_from_outside() {
	profctl attach "$target" >attach.out 2>&1 || fail "$subject: $(cat attach.out)"
	grep -qE "must leave it alone: .*($1)" attach.out || fail "$subject: the reason is missing: $(cat attach.out)"
	wait_until recording_has "$target" '.sampler == "perf" and .samples >= 3'
	detach "$target"
}

# refused REGEX: the agent is refused for that reason, and nothing is changed, not even the mappings.
refused() {
	take_fingerprint
	lasting_maps >maps.before
	assert_refused 1 "$1" profctl attach --sampler agent "${extra_options[@]}" "$target"
	! can_use_perf_events || sampled_from_outside "$1"
	assert_fingerprint_kept
	lasting_maps | diff maps.before - || fail "$subject was refused, but only after it had been changed"
}

# Sets $ticks to the number of timer signals that reach $target during 20 rounds of its work.
count_ticks() {
	spawn strace -f -e trace=none -o ticks -p "$target" 2>strace.err
	local tracer=$spawned round
	poll_until grep -q attached strace.err
	for ((round = 0; round < 20; round++)); do ask '?'; done
	kill -INT "$tracer"
	wait "$tracer" || true
	# shellcheck disable=SC2034
	ticks=$(grep -c SI_TIMER ticks) || true
}

# Sets $cases to every ordinary variant of every target, each as TARGET.VARIANT. HAZARD_ONLY is a regex to pick some.
list_cases() {
	local name
	mapfile -t cases < <(
		for name in locks registers sleeps waits transfers rseq signalled lifetimes stacks misleads owns-signal \
			masks resets forks descriptors sandboxed limits altstacks onstack assumptions restores; do
			variants_of "$name" | sed "s/^/$name./" || echo "$name.cannot-list-its-variants"
		done | grep -E "${HAZARD_ONLY-}"
	)
	[ ${#cases[@]} -gt 0 ] || fail "no target matches HAZARD_ONLY"
}

# Prints the hits of each window beside its bound. Fails if profd declined more than one attach in ten.
report_windows() {
	bound_windows
	local cycles declined
	read -r cycles declined < <(awk '{ n[$3]++ } END { print n["cycle"] + n["kill"], n["declined"] + 0 }' events)
	assert_between "$declined" 0 $(((5 + cycles / 10) * ${HAZARD_SLOWNESS:-1})) "attaches declined, beside $cycles that were made"
}

# The target's mappings, without inaccessible ones, which limits.address-space keeps adding and removing.
lasting_maps() { awk '$2 != "---p"' "/proc/$target/maps"; }
