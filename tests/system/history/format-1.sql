-- Sums of every public column of format 1.
PRAGMA integrity_check;
SELECT id, parent_id, host, hex(substr(service, 1, 8)), length(revision), pid, length(comm), length(exe), build_id,
	length(cmdline), unit, container, started, ended, end_reason, clock, hz, samples, dropped, incomplete
FROM recordings WHERE service != 'again';
SELECT recording_id, kind, seconds, count(*), min(time), max(time), max(tid), sum(length(thread)), max(state),
	sum(length(labels)), sum(stack_id), sum(length(leaf)), sum(count), sum(weight)
FROM samples WHERE service != 'again' GROUP BY 1, 2, 3;
SELECT count(*), sum(length(folded)), sum(complete) FROM stacks;
SELECT origin, count(*), sum(depth), sum(length(function)), count(module), count(build_id), sum(address), count(file),
	sum(line), sum(inlined)
FROM frames GROUP BY 1;
SELECT recording_id, count(DISTINCT time), sum(length(site)), sum(bytes), sum(objects) FROM heap GROUP BY 1;
SELECT recording_id, count(*), min(time), sum(length(name)), sum(value), count(stack_id) FROM markers GROUP BY 1;
SELECT id, time, duration_ns, tid, length(name), length(labels), kind, state, stack_id, count, weight
FROM stalls JOIN stall_samples ON stall_id = id;
