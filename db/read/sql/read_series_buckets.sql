SELECT id, series, time, seconds, count, weight FROM bucket
WHERE series = :series AND time >= :since AND time < :until;
