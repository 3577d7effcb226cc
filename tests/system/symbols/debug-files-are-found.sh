#!/usr/bin/env bash
# Debug information gives the same answers however it is packed, and a file from another build is never used.
# shellcheck source=tests/system/symbols/lib.sh
. "$SRCDIR/tests/system/symbols/lib.sh"
need llvm-symbolizer clang++ dwz llvm-dwp xz
compare=$SRCDIR/tests/system/symbols/compare.py
sources=("$SRCDIR"/tests/targets/names/{words,checksum}.cc)
g++ -O2 -g -c "${sources[@]}"
g++ words.o checksum.o -o whole
g++ checksum.o words.o -o other
g++ words.o checksum.o -Wl,--build-id=none -o plain
main=$(address_of whole main)

for method in zlib zlib-gnu zstd; do
	objcopy --compress-debug-sections=$method whole $method
	"$compare" $method 500 whole
done

echo "By debuglink: checked by build id, or by CRC where there is none"
mkdir .debug
for name in whole plain; do
	objcopy --only-keep-debug $name .debug/$name.debug
	objcopy --strip-all --add-gnu-debuglink=.debug/$name.debug $name $name-linked
	"$compare" $name-linked 500 $name
	cp .debug/$name.debug $name.kept
	objcopy --only-keep-debug other .debug/$name.debug
	assert_equal "$(level_at $name-linked "$(address_of $name main)")" 1 "level with another build's debug file"
done

echo "Inside another root, which neither a link nor a pipe leads out of"
id=$(build_id_of whole)
place=root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug
mkdir -p "$(dirname "$place")" root/opt
strip whole -o root/opt/app
in_root() { resolve "{path: \"/opt/app\", root: \"$work/root\", addresses: [$main]}" | jq '.names[0][0]'; }
ln -s "$work/whole.kept" "$place"
assert_equal "$(in_root)" 1 "level through a link that leaves the root"
rm "$place" && mkfifo "$place"
assert_equal "$(in_root)" 1 "level with a pipe for a debug file"
rm "$place" && cp whole.kept root/opt/app.debug && ln -s /opt/app.debug "$place"
assert_equal "$(in_root)" 3 "level through a link within the root"

echo "dwz"
cp whole dwz-a && cp other dwz-b
dwz -m shared.debug dwz-a dwz-b
"$compare" dwz-a 1000 whole
shared=$(build_id_of shared.debug)
rm shared.debug
assert_equal "$(resolve "{path: \"$work/dwz-a\", addresses: [$main]}" | jq -r .lacks)" "$shared"

echo "MiniDebugInfo"
objcopy --strip-debug whole.kept mini && xz mini
objcopy --strip-all --add-section .gnu_debugdata=mini.xz whole with-mini
assert_equal "$(name_at with-mini "$main")" main

echo "Each compiler and version of DWARF: whole, split, and packaged"
for compiler in g++ clang++; do
	for version in 4 5; do
		$compiler -O2 -gdwarf-$version -gsplit-dwarf -c "${sources[@]}"
		$compiler words.o checksum.o -o split
		unsplit=$compiler-$version
		$compiler -O2 -gdwarf-$version "${sources[@]}" -o $unsplit
		"$compare" $unsplit 1000
		"$compare" split 1000 $unsplit
		llvm-dwp words.dwo checksum.dwo -o split.dwp
		rm ./*.dwo
		"$compare" split 1000 $unsplit
		rm split.dwp
		assert_equal "$(level_at split "$(address_of split main)")" 2 "level without the split files"
	done
done
