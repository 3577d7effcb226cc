SELECT c.bytes FROM frame f
CROSS JOIN frame_code c ON c.frame = f.id
CROSS JOIN place p ON p.frame = f.id
CROSS JOIN function n ON n.id = p.function
WHERE f.module = 0 AND f.address = :address AND n.name = :function;
