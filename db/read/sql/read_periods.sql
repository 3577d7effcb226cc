-- A day comes before its hours.
SELECT time, time + seconds FROM period WHERE time >= :since AND time + seconds <= :until ORDER BY time, seconds DESC;
