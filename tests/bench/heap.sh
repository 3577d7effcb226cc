#!/usr/bin/env bash
# The cost of heap sampling, beside its peers. ROUNDS and PAIRS set the size.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"

need heaptrack python3 sqlite3
start_daemon
python3 "$SRCDIR/tests/bench/heap.py" "$targets/heap/pairs"
stop_daemon
assert_sql "SELECT count(*) = 5 FROM recordings
	WHERE heap_bytes AND id IN (SELECT recording_id FROM samples WHERE kind = 'alloc')"
