#!/usr/bin/env bash
# An ordinary user records a command and its children, also under Yama; a setuid command is refused, not weakened.
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
share_programs
unset PROFD_DB XDG_STATE_HOME
install -d -o 61001 home
PROFD_DB=$work/home/.local/state/profd/profd.db
as_user=(env HOME="$work/home" setpriv --reuid 61001 --regid 61001 --clear-groups)

# The second one is an orphan by the time it has used any CPU.
"${as_user[@]}" profctl run -- sh -c 'steady for 200; (steady for 200 &) | cat' 2>report.log
grep steady_work report.log
"${as_user[@]}" profctl report | grep steady_work
assert_sql "SELECT count(DISTINCT pid) = 2 FROM samples WHERE leaf = 'steady_work'"
assert_equal "$(stat -c '%u %a' "$PROFD_DB")" '61001 600'

install -m 4755 "$(command -v id)" bin/setuid-id
install -m 2755 "$(command -v id)" bin/setgid-id
assert_refused 1 'is setuid, and would lose its privileges' "${as_user[@]}" profctl run -- setuid-id
assert_refused 1 'is setgid, and would lose its privileges' "${as_user[@]}" profctl run -- setgid-id
# Further down, it runs as it would alone.
assert_equal "$("${as_user[@]}" profctl run --quiet -- sh -c 'steady for 50; exec setuid-id -u' | tail -n 1)" \
	"$("${as_user[@]}" setuid-id -u)"

start_target steady
assert_refused 1 'runs as another user' "${as_user[@]}" profctl attach "$target"
