#!/usr/bin/env bash
# Disk growth, and the time that reports and SQL take, over histories grown from real recordings (see corpus.h).
# RECORD is the seconds to record each program for; DAYS and SERVICES size the long history; KEEP names a folder that
# gets the databases.
# shellcheck source=tests/system/lib.sh
. "$SRCDIR/tests/system/lib.sh"
# shellcheck source=tests/bench/recorded.sh
. "$SRCDIR/tests/bench/recorded.sh"
end=$(($(date +%s) / 3600 * 3600))
days=${DAYS:-30} services=${SERVICES:-10}

for program in redis clang; do
	"record_$program" $program.db "${RECORD:-8}"
	sqlite3 $program.db "SELECT printf('$program, as recorded: %d samples of %d stacks; %.1f bytes a sample, and %.1f of frames and names',
		sum(count), count(DISTINCT stack_id),
		(SELECT total(pgsize - unused) FROM dbstat WHERE name REGEXP 'stack|tally|bucket') / sum(count),
		(SELECT total(pgsize - unused) FROM dbstat WHERE name REGEXP 'frame|place|function|file') / sum(count)) FROM samples"
	# Half past, so that the hour lies across two summaries.
	echo "$program, an hour at 99 Hz: $(replay live $program.db $program-hour.db $((end - 1800)) 3600 1)"
	sqlite3 $program-hour.db "SELECT count(DISTINCT stack_id) || ' different stacks' FROM samples"
	median_time "report, the hour" profctl --db $program-hour.db report --service service0
	median_time "report, most of the hour, with no summary to use" profctl --db $program-hour.db report \
		--since @$((end - 5390)) --until @$((end - 1810))
done

replay month redis.db month.db $end "$days" "$services"
echo "$days days of $services services: $(du -m month.db | cut -f1) MB, $(sqlite3 month.db 'SELECT sum(count) FROM bucket') samples"
median_time "report, all of it" profctl --db month.db report --since @$((end - days * 86400 + 4000))
median_time "report, one service" profctl --db month.db report --service service0
median_time "report, one hour" profctl --db month.db report --service service0 --since @$((end - 5400)) --until @$((end - 1800))
median_time "timeline, one service" profctl --db month.db timeline --service service0
hour="service = 'service0' AND kind = 'cpu' AND time >= $end - 3600"
median_time "sqlite3, functions by self time in an hour" sqlite3 -readonly month.db \
	"SELECT leaf, sum(weight) / 1e9 FROM samples WHERE $hour GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
median_time "sqlite3, the heaviest stacks in an hour" sqlite3 -readonly month.db \
	"SELECT folded, ns FROM (SELECT stack_id, sum(weight) AS ns FROM samples WHERE $hour GROUP BY 1 ORDER BY 2 DESC LIMIT 10)
	JOIN stacks ON id = stack_id"
median_time "sqlite3, functions by total time in an hour" sqlite3 -readonly month.db \
	"SELECT function, sum(ns) FROM (SELECT DISTINCT stack_id, function, ns FROM (SELECT stack_id, sum(weight) AS ns
	FROM samples WHERE $hour GROUP BY 1) CROSS JOIN frames USING (stack_id)) GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
[ -z "${KEEP-}" ] || cp ./*.db ./*.db-wal "$KEEP"
