#!/usr/bin/env bash
# The hazard targets that allocate, load libraries, throw or fork do so with hooks too. `make check-heap` tries them all.
HAZARD_OPTIONS=--heap=4K
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

start_daemon
survives locks
survives forks
assert_sql "SELECT count(*) > 0 FROM samples WHERE kind = 'alloc'"
