#!/usr/bin/env bash
# leaks counts nothing twice, over kinds, workers or restarts, and rules out a leak only if RSS agrees.
# shellcheck source=tests/system/reports/lib.sh
. "$SRCDIR/tests/system/reports/lib.sh"

generate <<'AWK'
function begin(r, service, from) {
	emit("recording r=" r " service=" service " heap=1 resident=1 from=" from " to=" from + 1200)
}
function resident(site, backing, mib) { emit("resident backing=" backing " weight=" mib * M " stack=main;" site) }
function snapshot(r, time, anonymous, more) {
	emit("snapshot r=" r " time=" time)
	emit("footprint r=" r " time=" time " anonymous=" anonymous * M " " more)
}
BEGIN {
	M = 1048576
	# Workers 1 and 2 run together, after 3. Each leaks in malloc, in raw mappings, and in one shared segment.
	for (r = 1; r <= 3; r++) {
		from = r == 3 ? t0 : t0 + 1200
		begin(r, "api", from)
		for (i = 0; i < 20; i++) {
			emit("live count=" i + 1 " weight=" 4 * i * M " stack=main;allocate")
			resident("fill;__memset_avx2_unaligned_erms", 1, 5 * i)
			resident("map", 0, 3 * i)
			resident("share", 3, 2 * i)
			resident("read_file", 2, 10 * i)
			snapshot(r, from + 60 * i, 50 + 8 * i, "shared=" 2 * i * M " file=" 10 * i * M " earlier=" 50 * M \
				" heap=" 5 * i * M " live=" 4 * i * M " attributed=" 10 * i * M " outside=" 5 * i * M)
		}
	}
	# With a sample every 512 KiB, 38 MiB of live blocks is known to within 15 MiB.
	for (r = 9; r <= 10; r++) {
		emit("recording r=" r " service=" (r == 9 ? "unlucky" : "hoarding") " heap=" M / 2 " resident=1 from=" t0 " to=" t0 + 1200)
		for (i = 0; i < 20; i++) {
			pages = (r == 9 ? 2.5 : 4) * i
			emit("live count=" i + 1 " weight=" 2 * i * M " stack=main;allocate")
			resident("allocate", 1, pages)
			snapshot(r, t0 + 60 * i, 50 + pages, "earlier=" 50 * M " heap=" pages * M " live=" 2 * i * M \
				" attributed=" pages * M " outside=0")
		}
	}
	begin(4, "replacing", t0)
	begin(5, "unseen", t0)
	begin(6, "garbage", t0)
	begin(7, "creeping", t0)
	begin(8, "jumping", t0)
	emit("note r=6 name=heap-go-lags affects=heap message=lags from=" t0)
	for (i = 0; i < 20; i++) {
		resident("refill", 0, 4 * i + 1)
		snapshot(4, t0 + 60 * i, 100, "earlier=" (99 - 4 * i) * M " attributed=" (4 * i + 1) * M)
		resident("start", 0, 1)
		snapshot(5, t0 + 60 * i, 100 + 5 * i, "earlier=" 99 * M " attributed=" M)
		emit("live weight=" (i + 1) * M " stack=main;serve")
		snapshot(6, t0 + 60 * i, 100, "earlier=0")
		resident("drip", 0, (i + 1) / 8)
		snapshot(7, t0 + 60 * i, 100 + i / 8, "earlier=0 attributed=" (i + 1) * M / 8)
		resident("start", 0, 1)
		snapshot(8, t0 + 60 * i, i < 19 ? 100 : 300, "earlier=" 99 * M " attributed=" M)
	}
}
AWK

growing='.[] | select(.trend == "growing") | "\(.site):\(.kind):\(.processes):\(.bytes / 1048576)"'
expect 'allocate:live:2:152 map:resident:2:114 share:resident:2:38' "$growing" leaks --service api
noted 'RSS of 2 processes grew by 760.*\+342.* explained by these sites; \+38.* kept by the allocator.*\+380.* in mapped files'
expect 'fill:resident:2:190 map:resident:2:114 share:resident:2:38' "$growing" leaks --service api --kind resident
expect 'allocate:live:2:152' "$growing" leaks --service api --kind live
noted '\+152.* explained by live blocks; \+190.* outside the allocator'

# The allocator is blamed only for more than chance can explain.
expect 'allocate:live:1:38' "$growing" leaks --service unlucky
noted '\+38.* explained by these sites; \+9.5 MiB within the error of sampling'
expect 'allocate:live:1:38' "$growing" leaks --service hoarding
noted '\+38.* explained by these sites; \+38.* kept by the allocator'
ask . report --kind resident --service hoarding >/dev/null
noted 'The allocator keeps 38.0 MiB more than is live'
ask . report --kind resident --service unlucky >/dev/null
noted 'RSS grew by 47.5'
not_noted 'The allocator keeps'

expect '' "$growing" leaks --service replacing
noted '-76.* from before the attach'
noted 'nor did RSS, so nothing here looks like a leak'
expect '' "$growing" leaks --service garbage
expect '' "$growing" leaks --service unseen
noted '\+95.* not seen'
noted 'a leak cannot be ruled out'
expect '' "$growing" leaks --service creeping
noted 'kept growing, by 1.2 MiB.*a leak cannot be ruled out'
expect '' "$growing" leaks --service jumping
noted 'gained 200.0 MiB.*a leak cannot be ruled out'

assert_refused 2 'resident memory is not kept by thread' profctl report --kind resident --by thread
