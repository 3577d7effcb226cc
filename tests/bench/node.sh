#!/usr/bin/env bash
# What a sample of 50 JavaScript frames costs Node at 99 Hz, beside --cpu-prof, what samples cost an HTTP server and
# tsc, and what tsc costs the daemon.
# shellcheck source=tests/bench/lib.sh
. "$SRCDIR/tests/bench/lib.sh"
need node jq wrk curl
tsc=$SRCDIR/node_modules/typescript/lib/tsc.js
[ -e "$tsc" ] || skip "TypeScript is not installed; ./bootstrap check installs it"
cc -O2 -g -D_GNU_SOURCE -pthread -shared -fPIC -I"$SRCDIR" -o gaps.node "$SRCDIR/tests/bench/node_gaps.c"

# Each function is in a script of its own among many others, so that no two share a page, as in a large program.
cat >deep.cjs <<'END'
const vm = require("vm");
const others = Array.from({ length: 100 }, (_, i) => `function other${i}() { return ${i}; } other${i}();`).join("\n");
let next = () => process.dlopen({ exports: {} }, `${__dirname}/gaps.node`);
globalThis.kept = [];
for (let level = 0; level < 50; level++) {
	const source = `(next) => { ${others}; kept.push(() => other0); return function level${level}() { return next() + 1; }; }`;
	next = vm.runInThisContext(source, { filename: `level${level}.js` })(next);
}
gc();
next();
END

# add_handler_cost FIGURE PID: since its attach.
add_handler_cost() {
	add_round "$1: in the handler by its own clock, % of the target's time" \
		"$(profctl status --format json | jq ".[] | select(.pid == $2) | .cost_percent")"
}

start_daemon
deep=(--expose-gc --always-sparkplug deep.cjs)
start_gaps profd node "${deep[@]}"
start_gaps cpu-prof node --cpu-prof --cpu-prof-interval=10101 "${deep[@]}"
start_gaps none node "${deep[@]}"
profctl attach "${pid_of[profd]}" 2>/dev/null
ask profd "2500 99" >/dev/null
declare -A lost
for ((round = 0; round < rounds * $(pick 7 3); round++)); do
	for variant in none profd cpu-prof; do
		lost[$variant]=$(ask "$variant" "200 99")
		add_round "50 frames: lost by the target, $variant, µs" "${lost[$variant]}"
	done
	add_round "50 frames: lost by the target, profd, % of its time" "${lost[profd]} * 99 / 1e4"
	add_round "50 frames: lost by the target, profd over --cpu-prof" "${lost[profd]} / ${lost["cpu-prof"]}"
done
add_handler_cost "50 frames" "${pid_of[profd]}"
profctl report >/dev/null
assert_sql "SELECT total(count * (folded GLOB '*;level49;level48;*;level0;*')) > 0.95 * total(count)
	FROM samples JOIN stacks ON stacks.id = stack_id WHERE tid = ${pid_of[profd]}"
for variant in none profd cpu-prof; do stop_gaps "$variant"; done

for ((round = 0; round < $(pick "$rounds" 2); round++)); do
	before_us=$(daemon_cpu_us) before_alone_us=$(cpu_us "$daemon")
	profctl run --quiet --service "tsc$round" -- taskset -c "$target_cpu" node "$tsc" -p "$SRCDIR/client/page"
	spent_us=$(($(daemon_cpu_us) - before_us)) spent_alone_us=$(($(cpu_us "$daemon") - before_alone_us))
	target_us=$(sql "SELECT sum(weight) / 1000 FROM samples WHERE service = 'tsc$round'")
	add_round "tsc: CPU of the daemon and its workers, % of the target's" "100 * $spent_us / $target_us"
	add_round "tsc: CPU of the daemon alone, % of the target's" "100 * $spent_alone_us / $target_us"
	add_round "tsc: memory of the daemon alone, MB" "$(awk '/^Pss:/ { print $2 / 1024 }' "/proc/$daemon/smaps_rollup")"
	add_round "tsc: memory of the daemon and its workers, MB" "$(daemon_memory_mb)"
done

port=$(free_port)
spawn taskset -c "$target_cpu" node "$SRCDIR/tests/targets/hazards/server.cjs" "$port"
target=$spawned
wait_until curl -fso /dev/null --noproxy '*' "http://127.0.0.1:$port/"
for ((round = 0; round < rounds; round++)); do
	profctl attach "$target" 2>/dev/null
	wrk -t1 -c4 -d"$(pick 4 2)s" "http://127.0.0.1:$port/" >/dev/null
	add_handler_cost "an HTTP server" "$target"
	profctl detach "$target" 2>/dev/null
done
kill "$target"

# At each signal it compiles one project again and again, for three seconds.
cat >compile.cjs <<'END'
const ts = require(process.argv[2]);
const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: () => process.exit(1) };
const config = ts.getParsedCommandLineOfConfigFile(`${process.argv[3]}/tsconfig.json`, {}, host);
setInterval(() => {}, 1000);
process.on("SIGUSR2", () => {
	const until = Date.now() + 3000;
	while (Date.now() < until) ts.getPreEmitDiagnostics(ts.createProgram(config.fileNames, config.options));
	console.log("compiled");
});
console.log("ready");
END
spawn taskset -c "$target_cpu" node compile.cjs "${tsc%/*}/typescript.js" "$SRCDIR/client/page" >>compile.log
target=$spawned
wait_until grep -qx ready compile.log
compile() {
	: >compile.log
	kill -USR2 "$target"
	wait_until grep -qx compiled compile.log
}
# The sum of the handler's percentages over all samples, and their number.
handler_totals() { profctl status --format json | jq -r '.[0] | "\(.cost_percent * .samples) \(.samples)"'; }
profctl attach "$target" 2>/dev/null
compile
add_handler_cost "tsc, in the first seconds" "$target"
compile
compile
for ((round = 0; round < rounds; round++)); do
	read -r cost_before samples_before < <(handler_totals)
	compile
	read -r cost samples < <(handler_totals)
	add_round "tsc, after ten seconds: in the handler by its own clock, % of the target's time" \
		"($cost - $cost_before) / ($samples - $samples_before)"
done
