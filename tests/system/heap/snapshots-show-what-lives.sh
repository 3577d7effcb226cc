#!/usr/bin/env bash
# Estimates are within their error, markers and SIGKILL leave snapshots, a leak ranks first, and losses are told.
# shellcheck source=tests/system/heap/lib.sh
. "$SRCDIR/tests/system/heap/lib.sh"

# near SITE COLUMN TRUTH BYTES: within five standard deviations of sampling that many bytes every 128 KiB.
near() {
	local slack
	slack=$(awk -v truth="$3" -v bytes="$4" 'BEGIN { printf "%d", 5 * truth / sqrt(bytes / 131072) }')
	assert_between "$(awk -v site="$1" -v column="$2" '$1 == site { print $column }' sites.txt)" \
		$(($3 - slack)) $(($3 + slack)) "column $2 of $1"
}

start_daemon
record --heap=128K "$heap/scenes" sizes
sites | tee sites.txt
near site_tiny 2 16000000 256000000
near site_tiny 3 256000000 256000000
near site_middling 2 2000 600000000
near site_middling 3 600000000 600000000
near site_middling 4 1000 300000000
near site_middling 5 300000000 300000000
grep -qE '^site_tiny .* 0 0$' sites.txt || fail "freed blocks are thought live"
grep -qx "site_huge 20 $((20 << 26)) 20 $((20 << 26))" sites.txt || fail "blocks far over the interval are not exact"

record --heap=1 "$heap/scenes" leak
profctl leaks
assert_equal "$(profctl leaks --format json | jq -r '.[0].site')" site_leak "the first leak"

start_target heap/scenes marks
profctl attach --heap=1 "$target"
profctl mark "$target" outside
go_until "done"
kill -KILL "$target"
wait "$target" || true
has_ended() { profctl report >/dev/null 2>&1 && sql_true "SELECT ended NOT NULL FROM recordings WHERE id = $latest"; }
wait_until has_ended
assert_sites "after SIGKILL" <<-END
	site_cache 1 100000 0 0
	site_leak 8 1600 8 1600
END
assert_sql "SELECT sum(count) = 8 FROM samples WHERE recording_id = $latest AND labels ->> 'route' = '/b'
	AND kind = 'alloc' AND thread = 'scenes' AND tid = $target"
changes() {
	profctl diff --kind live --before "$1" --after "$2" --format json |
		jq -r 'map("\(.function) \(.change | floor)") | join(", ")'
}
assert_equal "$(changes outside before)" "site_cache 100000"
assert_equal "$(changes before after)" "site_cache -100000, site_leak 1400"

start_target heap/scenes named
profctl attach --heap=1 "$target"
kill -STOP "$daemon"
kill -USR1 "$target"
has_named_all() { [ "$(cat "/proc/$target/task"/*/comm | grep -cx named)" = 50 ]; }
wait_until has_named_all
kill -CONT "$daemon"
wait_until sql_true "SELECT count(DISTINCT tid) = 50 FROM samples WHERE recording_id = $latest AND thread = 'named'
	AND kind = 'alloc'"
profctl detach "$target"

start_target heap/scenes burst
profctl attach --heap "$target"
kill -STOP "$daemon"
go_until "done"
kill -CONT "$daemon"
profctl detach "$target"
assert_sites "a burst that the daemon sleeps through" <<<"site_huge 4000 $((4000 << 26)) 0 0"

# Records are lost while the daemon is stopped.
start_target heap/known-partial wait
profctl attach --heap=2 "$target"
kill -STOP "$daemon"
go_until "done"
kill -CONT "$daemon"
profctl detach "$target"
profctl report --kind alloc 2>&1 | grep 'heap records were lost' || fail "the report does not mention the loss"
