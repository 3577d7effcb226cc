SELECT id, series, time, seconds, count, weight FROM bucket INDEXED BY bucket_unsummarized
WHERE time >= :since AND time < :until AND NOT summarized;
