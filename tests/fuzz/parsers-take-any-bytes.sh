#!/usr/bin/env bash
# Runs each fuzzer: for a fixed number of inputs from a fixed seed, or with FUZZ_SECONDS for that long from a new one.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
need clang
unset ASAN_OPTIONS UBSAN_OPTIONS

limits=(-seed=1 -runs=50000)
[ -z "${FUZZ_SECONDS-}" ] || limits=(-max_total_time="$FUZZ_SECONDS")

for source in "$SRCDIR"/tests/fuzz/*.c; do
	name=$(basename "$source" .c)
	seeds=$SRCDIR/tests/fuzz/seeds/$name
	mkdir "$name"
	[ ! -d "$seeds" ] || cp "$seeds"/* "$name"
	# Without randomised addresses, which clang 14's ASan cannot always live with on newer kernels.
	setarch -R "$BUILDDIR/tests/fuzz/$name" "${limits[@]}" -timeout=30 \
		-artifact_prefix="$BUILDDIR/tests/fuzz/$name-" "$name" 2>"$name.log" || fail "$name found a fault"
	echo "$name: $(grep -w DONE "$name.log")"
	rm "$name.log"
done
