DELETE FROM summary_function
WHERE summary IN (SELECT id FROM summary WHERE seconds IN (3600, 86400) AND time >= :since AND time < :until);
