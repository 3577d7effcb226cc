# shellcheck shell=bash
# Checks of the Java that is first in PATH. The tests here run a few on Debian's, and versions.sh all on each version.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
need java javac javap sqlite3

sources=$SRCDIR/tests/targets/java
jvm_options=(-Xmx256m -XX:+PerfDisableSharedMem)
samples=${JAVA_SAMPLES:-400} # How many a check waits for.
rate=(--hz 250)
if can_use_perf_events; then rate=(--clock user --hz 1000); fi

compile() { mkdir -p classes && javac -J-XX:TieredStopAtLevel=1 -J-XX:-UsePerfData -d classes "$@"; }

start_java() {
	: >target.log
	spawn java "${jvm_options[@]}" -cp classes "$@" >>target.log 2>&1
	target=$spawned
	wait_until grep -qx ready target.log
}

stop_java() {
	kill -0 "$target" || fail "the JVM has ended: $(tail -n 20 target.log)"
	profctl detach "$target" 2>>profctl.log
	kill "$target"
	wait "$target" || true
}

# Stores a row in the table "seen" for each stack of a service, with its Java functions and its lines joined by ";".
# Native frames are in "shown" only. The table is in a database of its own, which ask() reads.
load_stacks() {
	rm -f seen.db
	sqlite3 -cmd '.timeout 10000' seen.db "ATTACH 'file:$PROFD_DB?mode=ro' AS p;
		CREATE TABLE seen AS
		WITH used AS (SELECT stack_id AS id, kind, thread, sum(count) AS n FROM p.samples
			WHERE service = '$1' AND count GROUP BY 1, 2, 3)
		SELECT kind IN ('cpu', 'user') AS runs, kind, thread, n, complete,
			$(joined function "origin = 'script'") AS java,
			$(joined "function || ':' || coalesce(line, 0)" "origin = 'script'") AS lines,
			$(joined function "NOT is_holder") AS shown
		FROM used CROSS JOIN p.stacks USING (id)"
}

# joined EXPRESSION CONDITION: SQL for those frames of the stack used.id, root first.
# A holder is the machine frame that runs a Java frame, which reports fold away.
joined() {
	echo "coalesce((SELECT group_concat(text, ';') FROM (SELECT $1 AS text FROM (
			SELECT *, origin = 'jit' AND lag(origin, 1, '') OVER (ORDER BY depth) = 'script' AS is_holder
			FROM p.frames WHERE stack_id = used.id)
		WHERE $2 ORDER BY depth DESC)), '')"
}

ask() { sqlite3 seen.db "$1"; }
count_of() { ask "SELECT CAST(total(n) AS INTEGER) FROM seen WHERE $1"; }
# share_of PART WHOLE
share_of() { ask "SELECT total(n * ($1)) / total(n) FROM seen WHERE $2"; }
list_stacks() { ask "SELECT sum(n), complete, shown FROM seen WHERE $1 GROUP BY 2, 3 ORDER BY 1 DESC LIMIT 15" >stacks.log; }

assert_some() {
	list_stacks "${3:-1}"
	assert_between "$(count_of "$1")" 1 1e18 "$2"
}

assert_none() {
	list_stacks "$1"
	assert_between "$(count_of "$1")" 0 0 "$2"
}

# Complete, and with no frame that lacks a name.
whole="complete AND shown NOT GLOB '*[[]unknown]*' AND shown NOT GLOB '*[[]anonymous code]*'"
assert_whole() {
	list_stacks "runs AND NOT ($whole)"
	assert_between "$(share_of "$whole" runs)" 0.99 1 "$1: share of $(count_of runs) samples that are complete and named"
}

# has_stored SERVICE COUNT [CONDITION]
has_stored() {
	kill -0 "$target" || fail "the JVM has ended: $(tail -n 20 target.log)"
	profctl sql "SELECT 1" >/dev/null
	sql_true "SELECT sum(count) >= $2 FROM samples WHERE service = '$1' AND ${3:-kind IN ('cpu', 'user')}"
}

# assert_near SHARE EXPECTED SAMPLES WHAT: within four standard errors.
assert_near() {
	local error
	error=$(awk -v p="$2" -v n="$3" 'BEGIN { print 4 * sqrt(p * (1 - p) / n) }')
	assert_between "$1" "$(awk "BEGIN { print $2 - $error }")" "$(awk "BEGIN { print $2 + $error }")" "$4"
}

line_of() { grep -n "// in $1\$" "$sources/Ledger.java" | cut -d: -f1; }

in_round="runs AND java GLOB 'shop.Ledger.main;shop.Ledger.round;*'"
declare -A parts_of=(['shop.Ledger.settle']=0.5 ['shop.Ledger.audit']=0.3 ["shop.Ledger\$Archive.store"]=0.2)

# check_shares NAME [JVM-OPTION...]
check_shares() {
	local service=$1 function spin right
	start_java "${@:2}" shop.Ledger
	profctl attach "${rate[@]}" --service "$service" "$target" 2>>profctl.log
	wait_until has_stored "$service" "$samples"
	stop_java
	load_stacks "$service"
	assert_whole "$service"
	for function in "${!parts_of[@]}"; do
		assert_near "$(share_of "java GLOB '*;$function;*'" "$in_round")" "${parts_of[$function]}" \
			"$(count_of "$in_round")" "$service: share of $function"
	done
	spin="shop.Ledger.spin:$(line_of spin)"
	right="lines GLOB '*;shop.Ledger.settle:$(line_of settle);shop.Ledger.post:$(line_of post);$spin'
		OR lines GLOB '*;shop.Ledger.audit:$(line_of audit);$spin'
		OR lines GLOB '*;shop.Ledger\$Archive.store:$(line_of store);$spin'"
	list_stacks "$in_round AND NOT ($right)"
	assert_between "$(share_of "$right" "$in_round")" 0.98 1 "$service: share with the known chains and lines"
	assert_sql "SELECT count(*) = 1 FROM (SELECT 1 FROM frames WHERE function = 'shop.Ledger.spin'
		AND file = 'shop/Ledger.java' AND origin = 'script' LIMIT 1)"
}

# check_native_calls NAME [JVM-OPTION...]: JNI both ways and stubs, in CPU, wait and heap samples and in `stack`.
check_native_calls() {
	local service=$1 through='*;shop.Ledger.round;shop.Ledger.throughC;Java_shop_Ledger_throughC'
	local waiter='*;java.lang.Thread.run;*shop.Ledger.waitForOrders;java.lang.Object.wait;*JVM_MonitorWait;*'
	local sleeper='*;java.lang.Thread.run;*shop.Ledger.sleepInC;Java_shop_Ledger_sleepInC;*pause*'
	start_java "${@:2}" shop.Ledger "$targets/java/ledger.so"
	profctl attach --hz 250 --clock wall --heap --service "$service" "$target" 2>>profctl.log
	wait_until has_stored "$service" "$samples"
	wait_until has_stored "$service" 1 "kind = 'cpu' AND leaf = 'spin_in_c'"
	wait_until has_stored "$service" 1 "kind = 'alloc' AND thread = 'java'"
	wait_until has_stored "$service" 1 "kind = 'wait' AND thread = 'sleeper'"
	wait_until has_stored "$service" 1 "kind = 'wait' AND thread = 'pauser'"
	profctl stack "$target" >stack.out
	stop_java
	load_stacks "$service"
	assert_whole "$service"
	assert_some "runs AND complete AND shown GLOB '$through;spin_in_c'" "$service: samples in C"
	assert_some "runs AND complete AND shown GLOB '$through;call_back;jni_CallStaticVoidMethod;*;shop.Ledger.calledFromC;shop.Ledger.spin'" \
		"$service: samples in Java that C called"
	assert_some "runs AND complete AND shown GLOB '*;shop.Ledger.round;*arraycopy*'" "$service: samples in a stub"
	assert_none "shown GLOB '*arraycopy*' AND java GLOB '*.round;*' AND java NOT GLOB '*.round;shop.Ledger.copy*'" \
		"$service: stubs under a wrong caller"
	assert_some "kind = 'alloc' AND complete AND shown GLOB '$through*'" "$service: allocations" "kind = 'alloc'"
	assert_some "kind = 'wait' AND complete AND shown GLOB '$waiter'" "$service: waits in the JVM" "thread = 'waiter'"
	assert_some "kind = 'wait' AND complete AND shown GLOB '$sleeper'" "$service: waits in C" "thread = 'sleeper'"
	assert_some "kind = 'wait' AND complete AND shown GLOB '${sleeper//sleepInC/pauseInC}'" \
		"$service: waits in C that keeps a frame pointer" "thread = 'pauser'"
	profctl report --service "$service" --kind wait --thread waiter --by caller --format csv >callers.log 2>>profctl.log
	grep -q 'shop.Ledger.waitForOrders' callers.log || fail "$service: Object.wait does not count as a library"
	grep -q 'shop.Ledger.waitForOrders' stack.out || fail "$service: stack lacks the waiting thread's Java frames"
	grep -q 'shop.Ledger.round' stack.out || fail "$service: stack lacks the running thread's Java frames"
}

has_unloaded() { awk -v count="$1" '$1 == "unloaded" && $2 >= count { found = 1 } END { exit !found }' target.log; }

assert_no_wrong_names() {
	local letter
	for letter in A B C D; do
		assert_none "java GLOB '*;Churn.via$letter;*Plugin[^$letter]*'" "$1: wrong names under via$letter"
	done
	assert_none "java GLOB '*Plugin?.applyAsLong*' AND complete
		AND java NOT GLOB 'Churn.main;Churn.work;*;Churn.via?;Churn.drive;Churn\$Plugin?.applyAsLong*'" "$1: wrong chains"
}

# check_churn NAME [JVM-OPTION...]
check_churn() {
	local service=$1 letter
	# Between safepoints, the name of an inlined method is only that of a neighbour, which is not what this looks for.
	start_java "${@:2}" -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,*::applyAsLong' Churn
	# Until the table of libjvm.so is built, the daemon walks copies of stacks, and gives up on any that are too old.
	profctl attach "${rate[@]}" --service "$service-start" "$target" 2>>profctl.log
	wait_until has_stored "$service-start" "$samples"
	profctl detach "$target" 2>>profctl.log
	profctl attach "${rate[@]}" --service "$service" "$target" 2>>profctl.log
	wait_until has_stored "$service" $((3 * samples))
	wait_until has_unloaded 20
	stop_java
	load_stacks "$service-start"
	assert_no_wrong_names "$service-start"
	load_stacks "$service"
	assert_no_wrong_names "$service"
	assert_whole "$service"
	for letter in A B C D; do
		assert_some "java GLOB '*;Churn.via$letter;Churn.drive;Churn\$Plugin$letter.applyAsLong;Churn\$Plugin$letter.mix'" \
			"$service: samples in Plugin$letter"
	done
	local own_threads="thread GLOB 'C? Compiler*' OR thread GLOB 'GC Thread*' OR thread GLOB 'VM Thread' OR thread GLOB 'Z*'"
	assert_some "complete AND ($own_threads)" "$service: samples of the JVM's own threads"
	assert_none "java != '' AND ($own_threads)" "$service: Java frames in them"
}

# assert_calls_are_possible SERVICE CLASSPATH
assert_calls_are_possible() {
	assert_between "$(python3 "$SRCDIR/tests/system/java/calls.py" "$PROFD_DB" "$1" "$2")" 0.998 1 \
		"$1: share of samples in which each line calls the next frame"
}

# check_javac NAME FILES: from its start to its exit.
check_javac() {
	local i
	mkdir -p copies
	for ((i = 0; i < $2; i++)); do sed "s/Churn/Churn$i/g" "$sources/Churn.java" >"copies/Churn$i.java"; done
	profctl run --quiet --hz 250 --service "$1" -- javac -d copies copies/*.java 2>>profctl.log
	rm -r copies
	load_stacks "$1"
	assert_whole "$1"
	assert_some "java GLOB 'com.sun.tools.javac.Main.main;*;com.sun.tools.javac.comp.Attr.visitApply;*'" "$1: samples in Attr"
	assert_calls_are_possible "$1" .
}
