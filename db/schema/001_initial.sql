-- Format 1. The tables and the views with singular names are private; docs/sql.md describes the public views.
-- Times are Unix seconds. Numbers for kinds, origins and levels are those of db/model.h.

-- One row.
CREATE TABLE state (
	serial INTEGER NOT NULL, -- The last commit number given out; every change to a shipped row takes the next.
	epoch INTEGER NOT NULL, -- Grows whenever ids that a writer may have cached were deleted.
	summarized_frame INTEGER NOT NULL, -- Summaries know nothing of frames above this id.
	shipped INTEGER NOT NULL, -- The highest serial that any destination ever acknowledged.
	allocators TEXT NOT NULL -- The user's patterns for allocator wrappers, one a line.
);
INSERT INTO state VALUES (0, 0, 0, 0, '');

CREATE TABLE module (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	identity TEXT NOT NULL UNIQUE,
	build_id TEXT,
	path TEXT NOT NULL,
	name TEXT NOT NULL -- The base name of path.
);

-- Names are long, so they are found by hash.
CREATE TABLE function (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	hash INTEGER NOT NULL UNIQUE,
	allocator INTEGER NOT NULL, -- An allocator, or a wrapper of one.
	name TEXT NOT NULL
);

CREATE TABLE file (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	hash INTEGER NOT NULL UNIQUE,
	path TEXT NOT NULL
);

CREATE TABLE frame (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	module INTEGER NOT NULL, -- 0 for none.
	address INTEGER NOT NULL, -- 0 for none.
	-- 0 to 15: code at that address, and its origin. 16 to 31: the whole function that starts at that address.
	-- Otherwise the hash of the names that the frame came with.
	variant INTEGER NOT NULL,
	origin INTEGER NOT NULL,
	level INTEGER NOT NULL,
	UNIQUE (module, address, variant)
);

-- The functions at a frame; depth 0 is the innermost. A frame that awaits its name has no row.
CREATE TABLE place (
	frame INTEGER NOT NULL,
	depth INTEGER NOT NULL, -- Below 1024.
	function INTEGER NOT NULL,
	file INTEGER,
	line INTEGER,
	inlined INTEGER NOT NULL,
	PRIMARY KEY (frame, depth)
) WITHOUT ROWID;

-- Instructions of frames that have no file to read them from.
CREATE TABLE frame_code (
	frame INTEGER PRIMARY KEY,
	bytes BLOB NOT NULL
);

-- Root first, a stack is the first `shared` frames of the older stack `base`, then its own frames.
CREATE TABLE stack (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	leaf INTEGER NOT NULL, -- The last of frames.
	complete INTEGER NOT NULL,
	base INTEGER, -- Its own frames hold the last of those shared.
	shared INTEGER NOT NULL,
	frames TEXT NOT NULL, -- A JSON array of ids, never empty.
	hash INTEGER NOT NULL UNIQUE -- Of the content, with no id in it.
);

CREATE TABLE recording (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	key INTEGER NOT NULL UNIQUE,
	parent_key INTEGER,
	host TEXT,
	service TEXT,
	revision TEXT,
	pid INTEGER,
	comm TEXT,
	exe TEXT,
	build_id TEXT,
	unit TEXT,
	container TEXT,
	clock TEXT,
	hz INTEGER NOT NULL,
	heap_bytes INTEGER NOT NULL,
	started NUMERIC NOT NULL,
	ended NUMERIC,
	end_reason TEXT,
	samples INTEGER NOT NULL, -- As the recorder counted them, lost ones included.
	dropped INTEGER NOT NULL,
	incomplete INTEGER NOT NULL,
	heap_dropped INTEGER NOT NULL,
	frees_missed INTEGER NOT NULL,
	lost INTEGER NOT NULL DEFAULT 0, -- Samples that could not be stored; gap says when and why.
	writer INTEGER NOT NULL, -- Tells whether the process that would end it still lives.
	seen NUMERIC NOT NULL, -- When it was last written.
	serial INTEGER NOT NULL,
	cmdline TEXT
);
CREATE INDEX recording_by_parent ON recording (parent_key) WHERE parent_key IS NOT NULL;
CREATE INDEX recording_by_service ON recording (service);
CREATE INDEX recording_by_pid ON recording (pid);
CREATE INDEX recording_by_end ON recording (ended);
CREATE INDEX recording_by_serial ON recording (serial);

-- A stretch in which samples were taken but could not be stored.
CREATE TABLE gap (
	recording INTEGER NOT NULL,
	started NUMERIC NOT NULL,
	ended NUMERIC NOT NULL,
	samples INTEGER NOT NULL,
	reason TEXT NOT NULL,
	PRIMARY KEY (recording, started)
) WITHOUT ROWID;

CREATE TABLE series (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	recording INTEGER NOT NULL,
	hash INTEGER NOT NULL, -- Of the columns below.
	tid INTEGER NOT NULL,
	thread TEXT,
	kind INTEGER NOT NULL,
	state TEXT,
	labels TEXT NOT NULL, -- A JSON object.
	UNIQUE (recording, hash)
);

-- The samples of a series in [time, time + seconds). A series can have several buckets over the same time.
CREATE TABLE bucket (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	series INTEGER NOT NULL,
	time NUMERIC NOT NULL, -- A multiple of seconds.
	seconds INTEGER NOT NULL, -- 10, 60 or 3600; or 0 for a sample that kept its own time.
	count INTEGER NOT NULL, -- The totals of its samples.
	weight INTEGER NOT NULL,
	serial INTEGER NOT NULL, -- A merged bucket takes the highest of its parts, or 0 if one was shipped.
	summarized INTEGER NOT NULL
);
CREATE INDEX bucket_by_series ON bucket (series, time);
CREATE INDEX bucket_by_time ON bucket (time);
CREATE INDEX bucket_by_serial ON bucket (serial);
CREATE INDEX bucket_unsummarized ON bucket (time) WHERE NOT summarized;
CREATE INDEX bucket_unmerged ON bucket (time) WHERE seconds < 60;
CREATE INDEX bucket_of_minute ON bucket (time) WHERE seconds = 60;

-- A bucket's samples in one value, {"COUNT WEIGHT":[STACK,...],...}: see db/tally.h, or the view sample.
CREATE TABLE tally (
	bucket INTEGER PRIMARY KEY,
	stacks TEXT NOT NULL
);

-- The hours and UTC days that have summaries. Those cover exactly the period's buckets that are marked summarized.
CREATE TABLE period (
	seconds INTEGER NOT NULL,
	time INTEGER NOT NULL,
	PRIMARY KEY (seconds, time)
) WITHOUT ROWID;

CREATE TABLE summary (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	seconds INTEGER NOT NULL,
	time INTEGER NOT NULL,
	host TEXT,
	service TEXT,
	revision TEXT,
	kind INTEGER NOT NULL,
	count INTEGER NOT NULL,
	weight INTEGER NOT NULL,
	incomplete INTEGER NOT NULL, -- The count in stacks that are not complete.
	serial INTEGER NOT NULL
);
CREATE INDEX summary_by_serial ON summary (serial);
CREATE INDEX summary_by_period ON summary (seconds, time, service);

CREATE TABLE summary_function (
	summary INTEGER NOT NULL,
	frame INTEGER NOT NULL, -- It stands for a whole function of a module, and has one place at most.
	self_count INTEGER NOT NULL,
	self_weight INTEGER NOT NULL,
	total_count INTEGER NOT NULL,
	total_weight INTEGER NOT NULL,
	PRIMARY KEY (summary, frame)
) WITHOUT ROWID;

-- Live memory at one moment. It may have no rows.
CREATE TABLE snapshot (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	recording INTEGER NOT NULL,
	time NUMERIC NOT NULL,
	tier INTEGER NOT NULL DEFAULT 0 -- The seconds of the last thinning that it survived.
);
CREATE INDEX snapshot_by_recording ON snapshot (recording, time);
CREATE INDEX snapshot_by_time ON snapshot (time);
CREATE INDEX snapshot_by_tier ON snapshot (tier, time);

CREATE TABLE snapshot_stack (
	snapshot INTEGER NOT NULL,
	stack INTEGER NOT NULL,
	bytes INTEGER NOT NULL,
	objects INTEGER NOT NULL,
	PRIMARY KEY (snapshot, stack)
) WITHOUT ROWID;

CREATE TABLE marker (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	recording INTEGER NOT NULL,
	time NUMERIC NOT NULL,
	seconds INTEGER NOT NULL DEFAULT 0, -- 60 or 3600 once a counter's rows have been merged.
	tid INTEGER NOT NULL,
	name TEXT NOT NULL,
	value INTEGER, -- A counter's increase; NULL for a marker.
	stack INTEGER,
	serial INTEGER NOT NULL
);
CREATE INDEX marker_by_recording ON marker (recording, time);
CREATE INDEX marker_by_time ON marker (time);
CREATE INDEX marker_by_serial ON marker (serial);
CREATE INDEX marker_counters ON marker (seconds, time) WHERE value IS NOT NULL;

CREATE TABLE stall (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	recording INTEGER NOT NULL,
	tid INTEGER NOT NULL,
	time_ns INTEGER NOT NULL,
	time NUMERIC NOT NULL,
	duration_ns INTEGER NOT NULL,
	running INTEGER NOT NULL,
	name TEXT,
	labels TEXT NOT NULL,
	UNIQUE (recording, tid, time_ns)
);
CREATE INDEX stall_by_time ON stall (time);

CREATE TABLE stall_sample (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	stall INTEGER NOT NULL,
	kind INTEGER NOT NULL,
	state TEXT NOT NULL, -- Empty unless it waited.
	stack INTEGER NOT NULL,
	count INTEGER NOT NULL,
	weight INTEGER NOT NULL,
	UNIQUE (stall, kind, state, stack)
);

-- Where history is shipped. Only rows that every destination has acknowledged may merge.
CREATE TABLE destination (
	name TEXT PRIMARY KEY,
	acknowledged INTEGER NOT NULL, -- It has all rows up to this serial.
	owner INTEGER, -- The uid of its shipper, unless that may write the database anyway.
	lost INTEGER NOT NULL DEFAULT 0 -- Samples that were deleted before it had them.
) WITHOUT ROWID;

-- The highest serial of a row that may merge.
CREATE VIEW mergeable (serial) AS SELECT coalesce(min(acknowledged), 1 << 62) FROM destination;

CREATE VIEW sample (bucket, stack, count, weight) AS
SELECT t.bucket, s.atom, CAST(g.key AS INTEGER), CAST(substr(g.key, instr(g.key, ' ')) AS INTEGER)
FROM tally t CROSS JOIN json_each(t.stacks) g CROSS JOIN json_each(g.value) s;

-- As place, with names, and with a row for each frame that awaits its name.
CREATE VIEW named_place (frame, depth, function, allocator, module, build_id, address, file, line, inlined, origin) AS
SELECT f.id, coalesce(p.depth, 0), coalesce(n.name, printf('%s+0x%x', m.name, f.address)), coalesce(n.allocator, 0),
	m.name, m.build_id, nullif(f.address, 0), (SELECT path FROM file WHERE id = p.file), p.line,
	coalesce(p.inlined, 0), f.origin
FROM frame f
LEFT JOIN place p ON p.frame = f.id
LEFT JOIN function n ON n.id = p.function
LEFT JOIN module m ON m.id = f.module;

CREATE VIEW recordings AS
SELECT r.id, (SELECT id FROM recording WHERE key = r.parent_key) AS parent_id, host, service, revision, pid, comm, exe,
	build_id, cmdline, unit, container, started, ended, end_reason, clock, hz, max(samples - lost, 0) AS samples,
	dropped + lost AS dropped, incomplete, heap_bytes, heap_dropped, frees_missed
FROM recording r;

-- CROSS JOIN fixes the order of what follows it, so that a condition on time or recording is met through an index.
CREATE VIEW samples AS
SELECT b.time, b.seconds, r.id AS recording_id, r.service, r.revision, r.pid, e.tid, e.thread,
	CASE e.kind WHEN 0 THEN 'cpu' WHEN 1 THEN 'user' WHEN 2 THEN 'wait' WHEN 3 THEN 'alloc' END AS kind,
	e.state, e.labels, s.atom AS stack_id,
	coalesce(
		(SELECT n.name FROM stack k CROSS JOIN place p CROSS JOIN function n
			WHERE k.id = s.atom AND p.frame = k.leaf AND p.depth = 0 AND n.id = p.function),
		(SELECT p.function FROM stack k CROSS JOIN named_place p WHERE k.id = s.atom AND p.frame = k.leaf)
	) AS leaf,
	CAST(g.key AS INTEGER) AS count, CAST(substr(g.key, instr(g.key, ' ')) AS INTEGER) AS weight, r.host
FROM recording r
JOIN series e ON e.recording = r.id
JOIN bucket b ON b.series = e.id
CROSS JOIN tally t ON t.bucket = b.id
CROSS JOIN json_each(t.stacks) g
CROSS JOIN json_each(g.value) s;

-- The recursion is in a correlated subquery, so that only the stacks asked for are built.
CREATE VIEW stacks AS
SELECT s.id, (
	WITH RECURSIVE part (base, shared, frames, until) AS (
		SELECT s.base, s.shared, s.frames, 1 << 30
		UNION ALL
		SELECT b.base, b.shared, b.frames, part.shared FROM part JOIN stack b ON b.id = part.base
	)
	SELECT group_concat(name, ';') FROM (
		SELECT coalesce(n.name, (SELECT function FROM named_place WHERE frame = j.atom)) AS name
		FROM part CROSS JOIN json_each(part.frames) j
		LEFT JOIN place p ON p.frame = j.atom
		LEFT JOIN function n ON n.id = p.function
		WHERE part.shared + j.key < part.until
		ORDER BY part.shared + j.key, p.depth DESC
	)
) AS folded, s.complete
FROM stack s;

CREATE VIEW frames AS
SELECT s.id AS stack_id, d.key AS depth, coalesce(n.name, printf('%s+0x%x', m.name, f.address)) AS function,
	m.name AS module, m.build_id, nullif(f.address, 0) AS address, (SELECT path FROM file WHERE id = p.file) AS file,
	p.line, coalesce(p.inlined, 0) AS inlined,
	CASE f.origin WHEN 1 THEN 'app' WHEN 2 THEN 'library' WHEN 3 THEN 'vdso' WHEN 4 THEN 'jit' WHEN 5 THEN 'scope'
		WHEN 6 THEN 'profiler' ELSE 'unknown' END AS origin,
	coalesce(n.allocator, 0) AS allocator
FROM stack s
CROSS JOIN json_each((
	WITH RECURSIVE part (base, shared, frames, until) AS (
		SELECT s.base, s.shared, s.frames, 1 << 30
		UNION ALL
		SELECT b.base, b.shared, b.frames, part.shared FROM part JOIN stack b ON b.id = part.base
	)
	SELECT '[' || group_concat(place) || ']' FROM (
		SELECT j.atom * 1024 + coalesce(q.depth, 0) AS place
		FROM part CROSS JOIN json_each(part.frames) j
		LEFT JOIN place q ON q.frame = j.atom
		WHERE part.shared + j.key < part.until
		ORDER BY part.shared + j.key DESC, q.depth
	)
)) d
CROSS JOIN frame f ON f.id = d.atom / 1024
LEFT JOIN place p ON p.frame = f.id AND p.depth = d.atom % 1024
LEFT JOIN function n ON n.id = p.function
LEFT JOIN module m ON m.id = f.module;

-- A stack that holds nothing but allocators has its outermost function as its site.
CREATE VIEW heap AS
SELECT n.time, r.id AS recording_id, r.service, r.pid, h.stack AS stack_id,
	(SELECT function FROM frames WHERE stack_id = h.stack
		ORDER BY allocator, CASE WHEN allocator THEN -depth ELSE depth END LIMIT 1) AS site,
	h.bytes, h.objects
FROM recording r
JOIN snapshot n ON n.recording = r.id
CROSS JOIN snapshot_stack h ON h.snapshot = n.id;

CREATE VIEW markers AS
SELECT m.time, r.id AS recording_id, r.service, m.tid, m.name, m.value, m.stack AS stack_id
FROM recording r JOIN marker m ON m.recording = r.id;

CREATE VIEW stalls AS
SELECT s.id, s.time, s.duration_ns, r.id AS recording_id, r.service, s.tid, s.name, s.labels, s.running
FROM recording r JOIN stall s ON s.recording = r.id;

CREATE VIEW stall_samples AS
SELECT stall AS stall_id,
	CASE kind WHEN 0 THEN 'cpu' WHEN 1 THEN 'user' WHEN 2 THEN 'wait' WHEN 3 THEN 'alloc' END AS kind,
	nullif(state, '') AS state, stack AS stack_id, count, weight
FROM stall_sample;

CREATE VIEW gaps AS
SELECT g.started, g.ended, r.id AS recording_id, r.service, g.samples, g.reason
FROM recording r JOIN gap g ON g.recording = r.id;
