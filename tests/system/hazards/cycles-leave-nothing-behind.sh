#!/usr/bin/env bash
# Attaching and detaching over and over harms no target, and leaves no mapping, timer or descriptor behind, in a
# target or in the daemon. TORTURE_CYCLES says how often, over all targets.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

list_cases
each=$(((${TORTURE_CYCLES:-0} + ${#cases[@]} - 1) / ${#cases[@]}))
together=3
# The short cut takes every fourth case, since the other tests cycle each a few times.
if [ "$each" = 0 ]; then
	each=16
	mapfile -t cases < <(printf '%s\n' "${cases[@]}" | awk 'NR % 4 == 0')
fi
start_daemon

declare -A pid_of early_most late_least
for_each() {
	for subject in "${!pid_of[@]}"; do
		target=${pid_of[$subject]}
		"$@"
	done
}

# Some targets map and unmap as they work. A leak shows as the least late count being above the greatest early one.
count_mappings() {
	local lines count
	ask '?'
	mapfile lines <"/proc/$target/maps"
	count=${#lines[@]}
	if [ "$round" -le $((each / 2)) ]; then
		early_most[$subject]=$((count > ${early_most[$subject]-0} ? count : ${early_most[$subject]-0}))
	elif [ "$round" -gt $((each * 3 / 4)) ]; then
		late_least[$subject]=$((count < ${late_least[$subject]-99999} ? count : ${late_least[$subject]-0}))
	fi
}

assert_no_growth() {
	# A thread keeps its alternate stack, two mappings, and may first be armed in a late cycle.
	local threads
	threads=$(status_field "$target" Threads)
	[ "${late_least[$subject]}" -le $((${early_most[$subject]} + 2 * (threads - 1))) ] ||
		fail "$subject grew from ${early_most[$subject]} to ${late_least[$subject]} mappings"
	assert_fingerprint_kept
}

daemon_files() { find "/proc/$daemon/fd" -type l | wc -l; }

done_cycles=0
for ((first = 0; first < ${#cases[@]}; first += together)); do
	pid_of=()
	for name in "${cases[@]:first:together}"; do
		start_hazard "${name%%.*}" "${name#*.}" || continue
		take_fingerprint
		pid_of[$subject]=$target
	done
	[ ${#pid_of[@]} -gt 0 ] || continue
	for ((round = 1; round <= each; round++)); do
		subject="round $round of ${!pid_of[*]}"
		cycle "${pid_of[@]}"
		done_cycles=$((done_cycles + ${#pid_of[@]}))
		[ $((round % (each / 16 + 1))) != 0 ] || for_each count_mappings
	done
	for_each assert_no_growth
	for_each finish_hazard
	[ "$first" != 0 ] || files_at_first=$(daemon_files)
	echo "$done_cycles cycles, $SECONDS s: ${!pid_of[*]}"
done

# It may keep a few files for each program that it has seen, but none for each cycle.
has_let_go() { [ "$(daemon_files)" -le $((files_at_first + 40)) ]; }
wait_until has_let_go
assert_sql "SELECT count(*) >= $done_cycles AND count(*) = count(ended) FROM recordings"
echo "$done_cycles cycles with no crash, hang, wrong result or growth;" \
	"$(sql "SELECT sum(count) FROM samples WHERE leaf != '[unattributed]'") samples"
report_windows
stop_daemon
