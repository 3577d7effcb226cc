#!/usr/bin/env bash
# HOSTS simulated hosts, each with SPAN seconds of one busy redis of its own (see corpus.h), ship to two shards.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
# shellcheck source=tests/system/fleet/clickhouse.sh
. "$SRCDIR/tests/system/fleet/clickhouse.sh"
# shellcheck source=tests/bench/recorded.sh
. "$SRCDIR/tests/bench/recorded.sh"
hosts=${HOSTS:-1000} span=${SPAN:-120} end=$(($(date +%s) / 60 * 60))

record_redis redis.db "${SAMPLES:-16000}"
start_cluster
seq "$hosts" | xargs -P "$(nproc)" -I{} "$BUILDDIR/tests/bench/replay" hours redis.db host{}.db $end "$span" {}
began=$EPOCHREALTIME
seq "$hosts" | xargs -P 4 -I{} profctl --db host{}.db ship --once --host host{} --to "$fleet" 2>ship.log
awk -v began="$began" -v ended="$EPOCHREALTIME" -v span="$span" '{ samples += $3; rows += $6; bytes += $9 } END {
	printf "%d hosts shipped %d samples in %d rows in %.1f s: %.0f rows/s\n", NR, samples, rows, ended - began, rows / (ended - began)
	printf "on the wire, first contact and so all stacks included: %.0f MB a host and day\n", bytes / NR * 86400 / span / 1e6 }' ship.log
assert_equal "$(on_server one 'SELECT sum(total_count) FROM profd.bucket FINAL')" $((hosts * span * 99)) "samples in the fleet"

for table in bucket stack frame; do
	for shard in one two; do
		on_server $shard "OPTIMIZE TABLE profd_shard.$table FINAL"
		on_server $shard "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '$table'"
	done | awk -v table=$table -v days="$((hosts * span))" '{ bytes += $1 } END {
		printf "on disk, %s: %.1f MB", table, bytes / 1e6
		print table == "bucket" ? sprintf(", or %.1f MB a host and day", bytes / days * 86400 / 1e6) : "" }'
done
median_time "report, the fleet" profctl report --fleet "$fleet"
median_time "report --by host" profctl report --fleet "$fleet" --by host
median_time "report, one host" profctl report --fleet "$fleet" --host host1
median_time "timeline, the fleet" profctl timeline --fleet "$fleet"
median_time "sql, functions by self time" profctl sql --fleet "$fleet" \
	'SELECT leaf, sum(weight) AS ns FROM samples GROUP BY leaf ORDER BY ns DESC LIMIT 10'
