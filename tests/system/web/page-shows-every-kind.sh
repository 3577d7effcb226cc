#!/usr/bin/env bash
# The page's filters, comparisons, leaks, stalls and SQL agree with the database, by keyboard too, whatever the names.
# shellcheck source=tests/system/web/lib.sh
. "$SRCDIR/tests/system/web/lib.sh"
need_node_modules
need chromium

make_history
awk 'BEGIN { for (i = 0; i < 50000; i++) {
	for (depth = 0; depth < 8; depth++) printf "%sf%d_%d", depth ? ";" : "", depth, int(i / 5 ^ (7 - depth)) % 5
	print " " 1 + i % 5 } }' | profctl import --format folded --service wide -
start_web --service shop
node "$SRCDIR/tests/system/web/page-shows-every-kind.js" "$url"
stop_web
