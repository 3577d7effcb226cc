-- How well a module's code is named, or NULL if only the older tiers, which keep no lines, know the module.
SELECT max(level) FROM (SELECT level FROM frame WHERE module = :module AND variant BETWEEN 0 AND 31 LIMIT 5000);
