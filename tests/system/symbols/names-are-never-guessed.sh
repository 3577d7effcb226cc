#!/usr/bin/env bash
# Symbol tables: sizes are respected, aliases and clones get the plain name, and each linker's PLT is understood.
# shellcheck source=tests/system/symbols/lib.sh
. "$SRCDIR/tests/system/symbols/lib.sh"
need ld.gold ld.lld mold

build_spinner whole
strip whole -o stripped
hidden=$(address_of whole hidden)
assert_equal "$(name_at stripped "$(address_of whole exported) + 1")" exported
for offset in 0 20; do
	assert_equal "$(name_at stripped "$hidden + $offset")" "$(printf 'stripped+%#x' "$hidden")"
done

libc=$(realpath "$(gcc -print-file-name=libc.so.6)")
for name in malloc free write pthread_mutex_lock; do
	address=0x$(nm -D "$libc" | awk -v name="$name@@" 'index($3, name) == 1 { print $1 }')
	assert_equal "$(name_at "$libc" "$address")" $name
done

cat >odd.s <<'END'
	.text
	.macro function name
	.type \name, @function
\name:	nop; nop; ret
	.size \name, 3
	.endm
	function parse.constprop.0.cold
	function _ZN4shop3addEi.part.12
	function _ZN4core3fmt5write17h0123456789abcdefE.llvm.99
	function _RNvCs1234_4demo4spin
	.fill 8, 1, 0x90
no_size: nop; nop; ret
	function last
END
gcc -shared -nostdlib odd.s -o odd.so
while read -r symbol offset expected; do
	assert_equal "$(name_at odd.so "$(address_of odd.so "$symbol") + $offset")" "$expected"
done <<END
parse.constprop.0.cold 1 parse
_ZN4shop3addEi.part.12 1 shop::add(int)
_ZN4core3fmt5write17h0123456789abcdefE.llvm.99 1 core::fmt::write
_RNvCs1234_4demo4spin 1 demo::spin
_RNvCs1234_4demo4spin 3 $(printf 'odd.so+%#x' $(($(address_of odd.so _RNvCs1234_4demo4spin) + 3)))
no_size 2 no_size
END

for flags in -fuse-ld={bfd,gold,lld,mold}{," -no-pie"," -Wl,-z,now"} "-fcf-protection -Wl,-z,ibtplt"; do
	# shellcheck disable=SC2086
	build_spinner linked $flags
	# The first call that hidden makes is that of puts.
	stub=0x$(objdump -d --no-show-raw-insn --disassemble=hidden linked | awk '$2 == "call" && !seen++ { print $3 }')
	assert_equal "$(name_at linked "$stub + 2")" puts@plt "the stub with $flags"
done

echo "A discarded function's lines, which the linker moves to address 0, are not given to the code that is there"
{
	echo 'volatile int v; void unused(void) {'
	for _ in {1..1500}; do echo 'v++;'; done
	echo '} int main(void) { v--; v--; v--; v--; return v; }'
} >dead.c
gcc -g -ffunction-sections -Wl,--gc-sections dead.c -o dead
main=$(address_of dead main)
lines=$(resolve "{path: \"$work/dead\", addresses: [range($main; $main + 60)]}" | jq -c '[.names[][1]] | unique')
jq -e 'all(.[0] == "main" and (.[2] == 0 or .[2] == 1502))' <<<"$lines" || fail "false lines: $lines"
