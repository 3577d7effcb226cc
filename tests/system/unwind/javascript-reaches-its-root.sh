#!/usr/bin/env bash
# Stacks lead from native code through JavaScript and V8's builtins, which have no unwind data, back to main().
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
need node
start_daemon

spawn node -e 'const f = n => n < 2 ? JSON.parse("[1]")[0] : f(n - 1) + f(n - 2); console.log("ready"); for (;;) f(15)' >node.log
wait_until grep -q ready node.log
profctl attach "$spawned"
rows="FROM samples JOIN stacks ON stacks.id = stack_id WHERE tid = $spawned"
wait_until sql_true "SELECT sum(count) >= 80 $rows"
profctl detach "$spawned"
assert_between "$(sql "SELECT total(count * (complete AND folded GLOB '*node::Start*')) / total(count) $rows")" 0.9 1 \
	"share of complete stacks"
