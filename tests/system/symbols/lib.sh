# shellcheck shell=bash
# Ways to ask profd what it makes of a file, with no process to profile.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
export XDG_CACHE_HOME=$work/cache

# Takes a request as jq writes it.
resolve() { jq -n "$1" | profd --resolve; }
answer_at() { resolve "{path: \"$(realpath "$1")\", addresses: [$(($2))]}"; }
# level_at FILE ADDRESS: 0 nothing, 1 the function's start, 2 a symbol, 3 a line.
level_at() { answer_at "$@" | jq '.names[0][0] // 0'; }
# The outermost function.
name_at() { answer_at "$@" | jq -r '.names[0][-1][0]'; }

address_of() { echo $((0x$(nm "$1" | awk -v name="$2" '$3 == name { print $1 }'))); }
build_id_of() { readelf -n "$1" 2>/dev/null | sed -n 's/.*Build ID: //p'; }

spinner=$SRCDIR/tests/targets/names/spinner.c
# build_spinner OUTPUT [FLAG...]
build_spinner() { gcc -O1 -g -fno-toplevel-reorder -rdynamic "$spinner" -o "$@"; }
line_of() { grep -n "$1" "$spinner" | cut -d: -f1; }

# Like start_target, for a program that the test built.
start_program() {
	: >target.log
	spawn "$@" >>target.log 2>&1
	# shellcheck disable=SC2034
	target=$spawned
	wait_until grep -qx ready target.log
}

# samples_in PID PATTERN: how many samples have a folded stack that is LIKE it.
samples_in() {
	sql "SELECT coalesce(sum(count), 0) FROM samples JOIN stacks ON id = stack_id WHERE pid = $1 AND folded LIKE '$2'"
}
has_stack() { [ "$(samples_in "$1" "$2")" -ge "${3:-5}" ]; }
