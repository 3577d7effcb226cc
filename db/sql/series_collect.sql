DELETE FROM series
WHERE id IN (SELECT id FROM series e WHERE NOT EXISTS (SELECT 1 FROM bucket WHERE series = e.id) LIMIT :limit);
