INSERT INTO destination (name, acknowledged) VALUES (:name, :serial)
ON CONFLICT DO UPDATE SET acknowledged = :serial WHERE acknowledged < :serial;
