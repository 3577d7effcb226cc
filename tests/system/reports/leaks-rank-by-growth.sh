#!/usr/bin/env bash
# Memory is blamed on the code that asked, its sums agree, and a small leak outranks a large cache and churn.
# shellcheck source=tests/system/reports/lib.sh
. "$SRCDIR/tests/system/reports/lib.sh"

generate <<'AWK'
BEGIN {
	malloc = ";operator\\x20new(unsigned\\x20long)|libstdc++|library;malloc|libc|library"
	emit("recording r=1 heap=1 heap_dropped=3 frees_missed=1 from=" t0 " to=" t0 + 2400)
	for (i = 0; i < 40; i++) {
		emit("live count=" 10 * i + 1 " weight=" 1000 * i + 100 " stack=main;drip" malloc)
		emit("live count=9 weight=" (i < 10 ? i + 1 : 10) * 50000000 " stack=main;cache;my_alloc" malloc)
		emit("live count=9 weight=" int(rand() * 90000000) + 1 " stack=main;churn" malloc)
		emit("live count=1 weight=4096 stack=main;start" malloc)
		emit("snapshot time=" t0 + 60 * i)
		emit("marker time=" t0 + 60 * i - 0.002 " name=" (i == 20 ? "warm" : i == 30 ? "late" : "tick"))
		emit("sample kind=alloc time=" t0 + 60 * i " count=10 weight=1000 stack=main;drip" malloc)
		emit("sample kind=alloc time=" t0 + 60 * i " count=3 weight=5000 stack=main;churn" malloc)
	}
	emit("snapshot time=" t0 + 2400)
}
AWK

profctl leaks
expect 'drip:growing my_alloc:levelled churn:churning start:flat' '.[] | .site + ":" + .trend' leaks
noted 'frees may have been missed'
noted '3 heap records were lost'
expect '60000 39100 391' '.[0] | .bytes_per_hour, .bytes, .objects' leaks
expect cache '.[1].site' leaks --allocator '^my_'

expect 'churn 200000 120 drip 40000 400' '.[] | .site, .total, .total_count' report --kind alloc --by site --sort total --limit 2
expect 'malloc 240000' '.[0] | .function, .self' report --kind alloc --show-allocators
live=(--kind live --recording 1 --until "@$((t0 + 1230))")
total=$(sql "SELECT sum(bytes) FROM heap WHERE time = $t0 + 1200")
expect "$(sql "SELECT site, sum(bytes) FROM heap WHERE time = $t0 + 1200 GROUP BY 1 ORDER BY 2 DESC" | paste -sd ' ')" \
	'.[] | "\(.site)|\(.total)"' report --by site "${live[@]}"
expect "$total $total" '.[0].total, (map(.self) | add)' report --tree "${live[@]}"
expect "$total" '.[].total' report --by service "${live[@]}"
expect "$total" '.[-1].weight' timeline "${live[@]}"
expect 0 length report --kind live
assert_refused 2 'not kept by thread' profctl report --kind live --thread main

profctl diff --before warm --after late
expect 'drip more 10000 100' '.[] | select(.function == "drip") | .function, .verdict, .change, .after_count - .before_count' \
	diff --before warm --after late
expect 'my_alloc start' '.[] | select(.verdict == "unchanged").function' diff --before warm --after late
expect 1000 '.[] | select(.function == "drip").change' diff --before tick --after tick
