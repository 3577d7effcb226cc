#!/usr/bin/env bash
# On real recordings of two revisions, diff ranks the function made twice as slow first and calls the rest unchanged.
# shellcheck source=tests/system/reports/lib.sh
. "$SRCDIR/tests/system/reports/lib.sh"

need tmux
# The targets need 5 s of CPU time, however slowly they get it.
# shellcheck disable=SC2034
timeout_s=300
start_daemon
spawn sleep 600
idler=$spawned
profctl attach --clock user "$idler"
start_target revisions 1
old=$target
mv target.log old.log
start_target revisions 2
new=$target
# Side by side, so that both are recorded for equally long however busy the machine is.
profctl attach --hz 250 --service shop --revision old "$old"
profctl attach --hz 250 --service shop --revision new "$new"

# A terminal of this test's own. The shell in it records the terminal's settings on either side of top.
terminal() { tmux -S "$work/tmux" -f /dev/null "$@"; }
shows() { terminal capture-pane -p 2>/dev/null | grep -E "$1" >/dev/null; }
spawn tmux -D -S "$work/tmux" -f /dev/null >tmux.log 2>&1
wait_until test -S "$work/tmux"
terminal new-session -d -x 110 -y 20 'stty -g >before; profctl top --interval 300ms --last 10m; echo "status $?"; stty -g >after; read -r _'
wait_until shows 'q quit'

kill -USR1 "$old" "$new"
wait_until shows 'revisions +query$'
terminal capture-pane -p
terminal send-keys t
wait_until shows 'TID +THREAD'
wait_until shows 'with --clock user are left out'
profctl detach "$idler"
terminal send-keys q
wait_until shows 'status 0'
wait_until test -s after
cmp before after

wait_until grep -qx served old.log
wait_until grep -qx served target.log
expect 'encode query' 'map(.function)[:2] | sort[]' top --last 10m
# Both end together, and before the gap below, which would not be equally long for the two.
profctl detach --all

# A daemon that cannot flush delays a reader, but does not hang it.
profctl attach "$idler"
kill -STOP "$daemon"
timeout 60 profctl report --since 10m >stopped.out
kill -CONT "$daemon"
grep -q query stopped.out
profctl detach --all

profctl diff --service shop --before old --after new
steps='map(select(.function | IN("parse", "query", "reply")).verdict) | join(",")'
expect 'encode more unchanged,unchanged,unchanged' ".[0].function, .[0].verdict, ($steps)" diff --service shop --before old --after new
assert_between "$(ask '.[0].change_percent' diff --service shop --before old --after new)" 60 140 "encode's change in percent"
assert_between "$(ask '.[0].after / 1e6' diff --service shop --before old --after new --per requests)" 45 71 "encode's ms a request"
expect main '.[0].function' callers encode --service shop
expect true '.[0].file | endswith("revisions.c")' report --service shop --by line
