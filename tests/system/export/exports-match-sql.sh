#!/usr/bin/env bash
# Every export, opened by its real reader, has the totals and per-function figures of SQL, hostile names included.
# shellcheck source=tests/system/web/lib.sh
. "$SRCDIR/tests/system/web/lib.sh"
need_node_modules
need go callgrind_annotate chromium

make_history
node "$SRCDIR/tests/system/export/exports-match-sql.js"
