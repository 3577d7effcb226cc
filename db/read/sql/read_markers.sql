-- A counter's row can stand for up to an hour.
SELECT time, tid, name, value FROM marker
WHERE recording = :id AND time >= :since - 3600 AND time < :until AND (time >= :since OR time + seconds > :since)
	AND iif(value IS NULL, :markers, :counters);
