#!/usr/bin/env bash
# Where samples are dear the agent takes fewer and says so, and the weights still add up to the CPU time.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

printf '[recording]\nbudget = 0.02%%\n' >profd.conf
start_daemon --config profd.conf
cpu_ns() { cut -d' ' -f1 "/proc/$target/schedstat"; }

start_hazard stacks deep
options=("${extra_options[@]}")
attach "$target"
began=$(cpu_ns)
has_run_long_enough() { [ $(($(cpu_ns) - began)) -gt 1500000000 ]; }
wait_until has_run_long_enough
recording "$target" '.notes[] | select(test("budget"))' || fail "the status does not say that it has backed off"
samples=$(recording "$target" .samples)
assert_between "$((samples * 1000000000 / ($(cpu_ns) - began)))" 1 70 "samples for each second of CPU time, of 99"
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
