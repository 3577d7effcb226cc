#!/usr/bin/env bash
# Work that keeps time with the kernel's tick meets twice its share of ticks, or none. Its user time is still right.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"

for when in around ''; do
	seconds=$(profctl run --quiet --clock user -- "$targets/paced" $when)
	assert_between "$(sql "SELECT total(weight) / 1e9 / $seconds FROM samples
		WHERE recording_id = (SELECT max(id) FROM recordings)")" 0.75 1.3 "share stored of work ${when:-between} ticks"
done
