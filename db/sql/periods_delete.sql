DELETE FROM period WHERE seconds IN (3600, 86400) AND time >= :since AND time < :until;
