#!/usr/bin/env bash
# Work that keeps time with the kernel's tick meets twice its share of ticks. Its user time is still right.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"

seconds=$(profctl run --quiet --clock user -- "$targets/paced")
assert_between "$(sql "SELECT total(weight) / 1e9 - $seconds FROM samples")" -0.25 0.25 "seconds stored beyond its $seconds"
