SELECT id, series, time, seconds, count, weight FROM bucket
WHERE time >= :since AND time < :until ORDER BY time DESC;
