# shellcheck shell=bash
# What the heap tests share.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
need sqlite3 jq
ulimit -c 0

heap=$targets/heap
known=$SRCDIR/tests/system/heap/known.txt
latest='(SELECT max(id) FROM recordings)'

# For each site_ function of the latest recording: allocations and bytes, then those in its last snapshot.
sites() {
	sql "WITH asked AS (SELECT stack_id, sum(count) n, sum(weight) bytes FROM samples
			WHERE recording_id = $latest AND kind = 'alloc' GROUP BY 1),
		held AS (SELECT site, sum(objects) n, sum(bytes) bytes FROM heap WHERE recording_id = $latest
			AND time = (SELECT max(time) FROM heap WHERE recording_id = $latest) GROUP BY 1)
		SELECT function, sum(a.n), sum(a.bytes), ifnull(h.n, 0), ifnull(h.bytes, 0)
		FROM asked a JOIN frames USING (stack_id) LEFT JOIN held h ON site = function
		WHERE function GLOB 'site_*' GROUP BY 1 ORDER BY 1" | tr '|' ' '
}

# assert_sites WHAT, with the expected lines on stdin.
assert_sites() {
	diff - <(sites) || fail "$1: the sites differ"
	assert_sql "SELECT heap_dropped = 0 FROM recordings WHERE id = $latest"
	echo "exact: $1"
}

# musl has no unwind data, so what its strdup allocates cannot be followed to the caller.
assert_known() {
	if [[ $1 != musl* ]]; then
		assert_sites "$1" <"$known"
		return
	fi
	grep -v site_strdup "$known" | assert_sites "$1"
	assert_sql "SELECT sum(weight) = 150 FROM samples WHERE recording_id = $latest AND kind = 'alloc' AND leaf = 'strdup'"
}

# Lets the target go on, and waits until it says that word.
go_until() {
	kill -USR1 "$target"
	wait_until grep -qx "$1" target.log
}

# Of the target's files, those whose path matches a regex.
has_hooks() { [ "$("$heap/count-hooks" "$target" "$1")" -gt 0 ]; }
has_no_hooks() { [ "$("$heap/count-hooks" "$target" "$1")" = 0 ]; }

# record OPTION COMMAND...
record() { profctl run --quiet "$1" -- "${@:2}" 2>run.log || fail "${*:2} ended with status $?"; }
