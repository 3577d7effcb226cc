#!/usr/bin/env bash
# Where samples are dear the agent takes fewer and says so, and the weights still add up to the CPU time.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

printf '[recording]\nbudget = 0.04%%\n' >profd.conf
start_daemon --config profd.conf
cpu_ns() { cut -d' ' -f1 "/proc/$target/schedstat"; }

start_hazard stacks deep
options=("${extra_options[@]}")
attach "$target"
began=$(cpu_ns)
wait_until recording_has "$target" 'any(.notes[]; test("budget"))'
# The weight of the ticks after the last sample has no stack, so take enough samples for that to be a small part.
before=$(recording "$target" .samples) backed_off=$(cpu_ns)
wait_until recording_has "$target" ".samples >= $before + 20"
samples=$(($(recording "$target" .samples) - before))
assert_between "$((samples * 1000000000 / ($(cpu_ns) - backed_off)))" 1 80 "samples for each second of CPU time, of 99"
detach "$target"
spent=$(($(cpu_ns) - began))
assert_between "$(sql "SELECT total(weight) / $spent FROM samples WHERE kind = 'cpu'")" 0.9 1.1 "share stored"
assert_between "$(sql "SELECT total(weight) / $spent FROM samples WHERE kind = 'cpu' AND leaf = 'descend'")" 0.7 1.1 \
	"share with its stack"

attach --hz 99 "$target"
grep budget attach.out || fail "an explicit rate lifted the budget without a warning"
wait_until recording_has "$target" '.samples > 50'
! recording "$target" '.notes[] | select(test("budget"))' || fail "it backed off from an explicit rate"
detach "$target"
finish_hazard
