#!/usr/bin/env bash
# Names, files, lines and inlined calls agree with llvm-symbolizer, on the system's libraries and in Rust and Go.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
need llvm-symbolizer rustc go
compare=$SRCDIR/tests/system/symbols/compare.py
sources=$SRCDIR/tests/targets/names

# These have separate, compressed debug files, which are found by build id.
for name in libc.so.6 libm.so.6; do
	library=$(realpath "$(gcc -print-file-name=$name)")
	id=$(readelf -n "$library" | sed -n 's/.*Build ID: //p')
	debug=/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug
	[ -e "$debug" ] || skip "libc6-dbg is not installed"
	"$compare" "$library" 3000 "$debug"
done

rustc -O -g "$sources/words.rs" -o rust
"$compare" rust 3000

# Stripped, Go has only its own tables; the reference has DWARF.
GOCACHE=$work/go-cache go build -ldflags=-compressdwarf=false -o go "$sources/words.go"
strip go -o go-stripped
"$compare" go-stripped 2000 go
