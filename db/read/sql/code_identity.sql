SELECT min(identity) FROM module WHERE path = :path AND build_id IS NULL GROUP BY path HAVING count(*) = 1;
