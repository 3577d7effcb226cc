SELECT id FROM recording r WHERE NOT EXISTS (SELECT 1 FROM recording WHERE key = r.parent_key) ORDER BY id DESC LIMIT 1;
