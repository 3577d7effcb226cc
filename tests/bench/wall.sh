#!/usr/bin/env bash
# What it costs the daemon and its workers to watch idle threads beside one busy one, and beside eight
# that compute and wait.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
# shellcheck source=tests/bench/rounds.sh
. "$SRCDIR/tests/bench/rounds.sh"
window_ms=${WINDOW_MS:-$(pick 3000 1500)}
start_daemon

# measure THREADS BESIDE
measure() {
	local thread_count=$1
	profctl attach --quiet --clock wall "$target"
	wait_until sql_true "SELECT count(DISTINCT tid) > $thread_count FROM samples WHERE pid = $target AND kind = 'wait'"
	profctl sql 'SELECT 1' >/dev/null
	for ((round = 0; round < rounds; round++)); do add_daemon_load "$thread_count idle threads beside $2"; done
	profctl detach "$target" 2>/dev/null
	kill "$target"
}

for threads in ${BENCH_THREADS:-$(pick '100 1000 10000' 1000)}; do
	spawn python3 -c "
import threading
threading.stack_size(65536)
for _ in range($threads): threading.Thread(target=threading.Event().wait, daemon=True).start()
open('ready.$threads', 'w')
while True: pass"
	target=$spawned
	wait_until test -e "ready.$threads"
	measure "$threads" "a busy one"
	start_target waiters "$threads"
	measure "$threads" "eight"
done
