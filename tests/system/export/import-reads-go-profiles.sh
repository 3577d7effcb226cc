#!/usr/bin/env bash
# import reads Go's CPU, heap and block profiles to the figures that pprof gives, and stores nothing of a bad file.
# shellcheck source=tests/system/web/lib.sh
. "$SRCDIR/tests/system/web/lib.sh"
need go
GOCACHE=$work/go go run "$SRCDIR/tests/system/export/profiled.go"

# same FILE SAMPLE-TYPE UNIT QUERY: the query gives each function's own figure.
same() {
	go tool pprof -symbolize=none -top -nodefraction=0 -sample_index="$2" -unit="$3" "$1" |
		awk '$2 ~ /%$/ && $1 + 0 { sub(/[a-zA-Z]+$/, "", $1); print $6 "|" $1 }' | sort >expected
	[ -s expected ] || fail "$1 has no $2"
	sql "$4 GROUP BY 1" | sort | diff expected -
}
gunzip <cpu.pb.gz >plain.pb
for file in cpu.pb.gz plain.pb heap.pb.gz block.pb.gz; do profctl import "$file"; done

same cpu.pb.gz cpu ns "SELECT leaf, sum(weight) FROM samples WHERE service = 'cpu' AND kind = 'cpu'"
same cpu.pb.gz samples minimum "SELECT leaf, sum(count) FROM samples WHERE service = 'plain'"
same heap.pb.gz alloc_space B "SELECT leaf, sum(weight) FROM samples WHERE kind = 'alloc'"
same heap.pb.gz alloc_objects minimum "SELECT leaf, sum(count) FROM samples WHERE kind = 'alloc'"
same heap.pb.gz inuse_space B "SELECT function, sum(bytes) FROM heap JOIN frames USING (stack_id) WHERE depth = 0"
same block.pb.gz delay ns "SELECT leaf, sum(weight) FROM samples WHERE kind = 'wait'"
assert_sql "SELECT min(labels ->> 'route' IS '/spin') FROM samples WHERE leaf = 'main.spin'"
assert_sql "SELECT min(file LIKE '%/profiled.go' AND line > 0 AND origin = 'app') FROM frames WHERE function = 'main.spin'"
assert_sql "SELECT hz = 100 AND ended - started > 0.25 FROM recordings WHERE service = 'cpu'"

before=$(sqlite3 -readonly "$PROFD_DB" .sha3sum)
assert_refused 1 'measures goroutine/count' profctl import goroutine.pb.gz
head -c -2 plain.pb >cut.pb
assert_refused 1 'cut.pb: offset [0-9]+: the file ends inside a field' profctl import cut.pb
head -c -9 cpu.pb.gz >cut.pb.gz
assert_refused 1 'gzip data is cut short' profctl import cut.pb.gz
# One more sample, whose stack is location 127.
printf '\x12\x06\x08\x7f\x10\x01\x10\x01' | cat plain.pb - >bad.pb
assert_refused 1 "offset $(stat -c %s plain.pb): .*location 127" profctl import bad.pb
go tool pprof -symbolize=none -proto -diff_base=cpu.pb.gz cpu.pb.gz >difference.pb.gz
assert_refused 1 'offset [0-9]+: a sample is negative' profctl import difference.pb.gz
echo 'main;work 1' >text.pb
assert_refused 1 'offset [0-9]+: .*not pprof' profctl import text.pb
assert_equal "$(sqlite3 -readonly "$PROFD_DB" .sha3sum)" "$before" "the database after bad files"
