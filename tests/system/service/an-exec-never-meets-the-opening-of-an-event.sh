#!/usr/bin/env bash
# The kernel crashes if an exec removes a perf event that is still being opened; see trigger_open_held().
# shellcheck source=tests/system/service/lib.sh
. "$SRCDIR/tests/system/service/lib.sh"
need python3 strace
need_ptrace
can_use_perf_events || skip "perf events are not permitted"
printf '5.13\n%s\n' "$(uname -r)" | sort -CV || skip "no event ends at exec before Linux 5.13"

# start_traced_daemon STRACE-OPTION...: its calls go to the file "calls".
start_traced_daemon() {
	spawn strace -D -f -b execve -q -v -o calls -e trace=ptrace,perf_event_open "$@" profd --config /dev/null 2>>profd.log
	daemon=$spawned
	wait_until daemon_answers
}

# Prints the type of each event that was opened on a target, and how it was guarded. It leaves out the perf ring's.
list_events() {
	awk '/ ptrace\(/ { blocked[$1] = /PTRACE_O_TRACEEXIT/ ? $3 + 0 : 0 }
		/perf_event_open.*\{type=/ && (/remove_on_exec=1/ || !/inherit=1/) {
			split(substr($0, index($0, "}, ") + 3), arguments, ", ")
			match($0, /PERF_COUNT_SW_[A-Z_]+/)
			if (arguments[1] != $1)
				print substr($0, RSTART, RLENGTH), !/remove_on_exec=1/ ? "stays" : blocked[$1] == arguments[1] ? "held" : "unsafe"
		}' calls | sort -u
}
has_events() { [[ $(list_events) == *"$1"* ]]; }

# A running thread is caught by an event, and each thread then gets one for its ticks and one for its page faults.
start_steady python3 -c '
import threading
def work():
    while True:
        bytearray(40 << 20)
threading.Thread(target=work).start()
print("ready", flush=True)
work()'
busy=$target
start_steady python3 -c '
print("ready", flush=True)
while True:
    pass'
start_traced_daemon
profctl attach --clock user --hz 2000 --heap "$busy"
profctl attach --duration 10ms "$target"
for event in 'TASK_CLOCK stays' 'TASK_CLOCK held' 'PAGE_FAULTS stays' 'PAGE_FAULTS held'; do
	wait_until has_events "$event"
done
stop_daemon
! has_events unsafe || fail "an event that ends at exec was opened on a thread that could exec: $(list_events)"
kill "$busy" "$target"

# An exec by another thread would give it the id of the held main thread. This one comes while the opening is delayed.
rm calls
start_traced_daemon -e inject=perf_event_open:delay_enter=1s
start_steady python3 -c '
import os, re, signal, threading
def replace():
    while not re.search(r"(?m)^(\d+) .*TRACEEXIT(.*|(.*\n)+\1 .*)= 0$", open("calls").read()):
        pass
    os.execvp("cp", ["cp", "calls", "calls-before-exec"])
threading.Thread(target=replace).start()
print("ready", flush=True)
signal.pause()'
profctl attach --sampler agent --no-follow --clock user --hz 2000 "$target" || true
wait_until test -s calls-before-exec
wait "$target"
grep -A9 TRACEEXIT calls-before-exec | grep -E 'perf_event_open.* = [0-9]+' || fail "the exec did not wait for the opening"
stop_daemon
