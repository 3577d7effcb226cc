SELECT id, host, service, revision, kind, count, weight, incomplete FROM summary
WHERE seconds = :seconds AND time = :time;
