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

# How many words of the target's files' data lead into the agent. With a regex, only of the files that match.
count_hooks() {
	python3 - "$target" "${1-}" <<-'END'
		import array, re, sys
		maps = [line.split() for line in open(f"/proc/{sys.argv[1]}/maps")]
		maps = [([int(end, 16) for end in m[0].split("-")], m[1], m[5]) for m in maps if len(m) > 5]
		agent = [range(*span) for span, _, path in maps if "profd-agent" in path]
		count = 0
		with open(f"/proc/{sys.argv[1]}/mem", "rb", 0) as memory:
		    for (start, end), rights, path in maps:
		        if agent and rights in ("r--p", "rw-p") and path[0] == "/" and re.search(sys.argv[2], path):
		            memory.seek(start)
		            count += sum(word in agent[0] for word in set(array.array("Q", memory.read(end - start))))
		print(count)
	END
}

has_hooks() { [ "$(count_hooks "$@")" -gt 0 ]; }
has_no_hooks() { [ "$(count_hooks "$@")" = 0 ]; }

# record OPTION COMMAND...
record() { profctl run --quiet "$1" -- "${@:2}" 2>run.log || fail "${*:2} ended with status $?"; }
