SELECT id, tid, time_ns, duration_ns, running, name, labels,
	CASE WHEN :threads THEN (SELECT thread FROM series WHERE recording = :id AND tid = s.tid ORDER BY id DESC) END
FROM stall s
WHERE recording = :id AND (NOT :stall OR id = :stall) AND time < :until AND time + duration_ns / 1e9 >= :since;
