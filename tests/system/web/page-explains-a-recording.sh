#!/usr/bin/env bash
# In a real browser, on a real recording, the page leads to a spike and to a regression with no console errors.
# shellcheck source=tests/system/web/lib.sh
. "$SRCDIR/tests/system/web/lib.sh"
need_node_modules
need chromium
start_daemon
echo 'main;idle 1' | profctl import --format folded --service other -

start_target shop 1
profctl attach --service live-shop --revision v1 --timeline --stalls 200ms "$target"
wait_until has_samples "$target" render 30
touch spike
wait_until has_samples "$target" compress 30
rm spike
profctl mark "$target" deploy
profctl detach "$target"
kill "$target"
sleep 2 # A gap to show.

start_target shop 32
profctl attach --service live-shop --revision v2 --timeline "$target"
wait_until sql_true "SELECT sum(weight) > 2 * (SELECT sum(weight) FROM samples WHERE leaf = 'compress')
	FROM samples WHERE leaf = 'parse_number'"
profctl detach "$target"
kill "$target"

start_web
node "$SRCDIR/tests/system/web/page-explains-a-recording.js" "$url"
stop_web
