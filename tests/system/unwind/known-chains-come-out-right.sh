#!/usr/bin/env bash
# One known call chain, through realigned, huge and hand-written frames, from every linker and C library.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
start_daemon

chain='chain_outer;chain_realigned;chain_huge;frame_by_saved_sp;chain_inner'

# record BUILD ARGUMENT...
record() {
	start_target "calls-$1" "${@:2}"
	profctl attach --hz 250 "$target"
	wait_until enough_samples
	kill "$target"
}
enough_samples() { [ "$(profctl sql --format csv "SELECT total(count) >= 25 FROM samples WHERE pid = $target" | tail -n 1)" = 1 ]; }

# assert_all CONDITION: on every stack in chain_inner().
assert_all() {
	local rows="FROM samples JOIN stacks ON stacks.id = stack_id WHERE pid = $target AND leaf = 'chain_inner'"
	sql "SELECT DISTINCT complete, substr(folded, 1, 300) $rows" | tee stacks.log
	assert_sql "SELECT sum(count) >= 20 AND min($1) $rows"
}

for build in {bfd,gold,lld,mold}-{fixed,pie} clang debug-frame static; do
	record "$build" spin
	assert_all "complete AND folded GLOB '_start;*;main;$chain' AND folded NOT GLOB '*main;main*'"
done

# The handler is on an alternate stack, and the interrupted function is not taken for the one before it.
for build in bfd-pie static; do
	record "$build" signal
	assert_all "complete AND folded GLOB '_start;*;main;signal_self;*kill;*;on_signal;$chain'"
done

record musl spin
assert_all "folded GLOB '*main;$chain' AND complete = (folded GLOB '_start;*')"

descents="(length(folded) - length(replace(folded, 'descend;', ''))) / 8"
record bfd-pie deep 1000
assert_all "complete AND folded GLOB '_start;*;main;descend;*;descend;chain_inner' AND $descents = 1000"
record bfd-pie deep 5000
assert_all "NOT complete AND folded GLOB 'descend;*;descend;chain_inner' AND $descents = 1023"
