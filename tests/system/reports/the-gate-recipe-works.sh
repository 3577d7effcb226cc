#!/usr/bin/env bash
# The manual's recipe for CI, as it stands there, fails a real run that does more work and passes one that does less.
# shellcheck source=tests/system/reports/lib.sh
. "$SRCDIR/tests/system/reports/lib.sh"
need_ptrace

awk '/^```/ { inside = /sh/; next } inside' "$SRCDIR/docs/gate.md" >recipe.sh
mkdir base patch
# benchmark FOLDER MS: the work is given as CPU time, so that a fast machine takes as many samples as a slow one.
benchmark() {
	printf '#!/bin/sh\nexec "%s" thread %d 1 >/dev/null\n' "$targets/per_request" "$2" >"$1/benchmark"
	chmod +x "$1/benchmark"
}
benchmark base 100
benchmark patch 350
assert_status 3 sh -e recipe.sh 2>notes.log
noted 'above --fail-above 20%: the whole rose by .* per run'
export PROFD_DB=$PWD/gate.db
assert_status 0 profctl diff --before patch --after base --totals --fail-above 20 | tee faster.out
grep -q 'over 3 runs' faster.out
profctl diff --before base --after patch 2>notes.log
noted 'these are finished runs'
expect true 'map(.unit) | index("nanoseconds") != null' why --before base --after patch --totals
