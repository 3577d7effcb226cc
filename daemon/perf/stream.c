/* The rings that perf events write to, read in order of time. */
#include "daemon/perf/stream.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "common/clock.h"
#include "common/log.h"

#define TASK_RING_BYTES (256UL << 10)
/* With the smallest sizes, both rings fit the 516 KiB for each CPU that the kernel grants every user. */
#define MIN_RING_BYTES (128UL << 10)
#define GRANTED_BYTES_PER_CPU (516UL << 10)
#define NO_RECORD INT64_MAX
/* A ring has stalled if a record is overdue for this long. See has_stalled(). */
#define STALLED_AFTER_NS (20 * NS_PER_MS)
/* Records that different CPUs write to one ring can be this far out of order. */
#define DISORDER_NS NS_PER_MS
#define RENEWAL_RETRY_NS NS_PER_S

struct perf_ring {
	int fd; /* -1 if its CPU is offline. */
	bool is_for_tasks;
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	uint64_t size; /* Of the data; a power of two. */
	uint64_t head, tail;
	struct perf_event_header next; /* Of the record at the tail. */
	int64_t next_ns; /* That record's time, or NO_RECORD. */
	int64_t passed_ns; /* The time of the last record that was passed on. */
	int64_t behind_since_ns; /* When a record was first seen to be overdue, or 0. */
	int64_t retry_ns; /* If not 0, it could not be renewed, and is tried again then. */
	bool has_discarded;
	sd_event_source *source;
};

struct perf_stream {
	struct perf_stream_setup setup;
	struct perf_ring *rings; /* For each CPU the one for samples, then the one for tasks. */
	size_t ring_count;
	bool is_reading;
	int64_t last_exit_ns; /* The time of the last PERF_KIND_CPU_TIME. */
	const struct perf_ring *renewed; /* While its events are being connected again. */
	uint64_t *joined; /* Room for a record that wraps around the end of its ring. */
};

/* Records are 8-aligned, so a word never wraps. */
static const void *word_at(const struct perf_ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

/* After a damaged record there is no way to find the next. */
static void discard_all(struct perf_ring *ring)
{
	ring->next_ns = NO_RECORD;
	ring->has_discarded = true;
	ring->tail = ring->head;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static bool has_valid_size(const struct perf_event_header *header)
{
	return header->size % sizeof(uint64_t) == 0 && header->size >= 4 * sizeof(uint64_t);
}

static void peek(struct perf_ring *ring)
{
	ring->next_ns = NO_RECORD;
	if (ring->tail == ring->head)
		return;
	memcpy(&ring->next, word_at(ring, ring->tail), sizeof(ring->next));
	if (!has_valid_size(&ring->next) || ring->next.size > ring->head - ring->tail) {
		discard_all(ring);
		return;
	}
	memcpy(&ring->next_ns, word_at(ring, ring->tail + perf_record_time_offset(&ring->next)), sizeof(ring->next_ns));
}

static void pass_on_next(struct perf_stream *stream, struct perf_ring *ring)
{
	const void *bytes = word_at(ring, ring->tail);
	size_t size = ring->next.size, before_end = ring->size - (ring->tail & (ring->size - 1));
	if (size > before_end) {
		memcpy(mempcpy(stream->joined, bytes, before_end), ring->data, size - before_end);
		bytes = stream->joined;
	}
	struct perf_record record;
	if (perf_record_decode(bytes, size, &record) && record.kind != PERF_KIND_OTHER) {
		if (record.kind == PERF_KIND_LOST)
			record.lost.are_task_records = ring->is_for_tasks;
		if (record.kind == PERF_KIND_CPU_TIME)
			stream->last_exit_ns = record.time_ns;
		ring->passed_ns = record.time_ns;
		stream->setup.record(stream->setup.context, &record);
	}
	ring->tail += size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	peek(ring);
}

/* Whether the kernel has written a record past the head. What is left there from the last lap is too old. */
static bool has_unpublished_record(const struct perf_ring *ring, int64_t now_ns)
{
	struct perf_event_header header;
	int64_t time_ns;
	memcpy(&header, word_at(ring, ring->head), sizeof(header));
	if (ring->tail != ring->head || !has_valid_size(&header))
		return false;
	memcpy(&time_ns, word_at(ring, ring->head + perf_record_time_offset(&header)), sizeof(time_ns));
	return time_ns > MAX(ring->passed_ns - DISORDER_NS, 0) && time_ns < now_ns - STALLED_AFTER_NS;
}

/*
 * An ending thread writes a PERF_KIND_CPU_TIME to the ring of every CPU, though the kernel's rings are made for one CPU
 * each. If two write at once, a ring can take a writer to be still at work, and never shows a new record again.
 */
static bool has_stalled(const struct perf_stream *stream, struct perf_ring *ring, int64_t now_ns)
{
	if (!ring->is_for_tasks || !ring->control)
		return ring->retry_ns && now_ns > ring->retry_ns;
	bool is_behind =
		ring->passed_ns < stream->last_exit_ns - STALLED_AFTER_NS || has_unpublished_record(ring, now_ns);
	ring->behind_since_ns = is_behind ? ring->behind_since_ns ?: now_ns : 0;
	return is_behind && now_ns > ring->behind_since_ns + STALLED_AFTER_NS;
}

static void report_loss(struct perf_stream *stream, const struct perf_ring *ring)
{
	struct perf_record lost = {
		.kind = PERF_KIND_LOST, .time_ns = clock_monotonic_ns(), .lost = {1, ring->is_for_tasks}};
	stream->setup.record(stream->setup.context, &lost);
}

static struct error *open_ring(struct perf_stream *stream, struct perf_ring *ring, int cpu);
static void close_ring(struct perf_ring *ring);

static void renew(struct perf_stream *stream, struct perf_ring *ring)
{
	close_ring(ring);
	*ring = (struct perf_ring){.fd = -1, .is_for_tasks = true, .size = ring->size};
	struct error *err = open_ring(stream, ring, (int)(ring - stream->rings) / 2);
	ring->retry_ns = err ? clock_monotonic_ns() + RENEWAL_RETRY_NS : 0;
	log_error(LOG_WARNING, err);
	stream->renewed = ring;
	stream->setup.reconnect(stream->setup.context);
	stream->renewed = NULL;
	ring->passed_ns = clock_monotonic_ns();
	report_loss(stream, ring);
}

/*
 * Only records from before the reading began are passed on. Whatever led to one of those, such as the mapping of the
 * code that a sample is in, was complete by then, whichever CPU it happened on.
 */
void perf_stream_read(struct perf_stream *stream)
{
	if (stream->is_reading)
		return;
	stream->is_reading = true;
	int64_t until_ns = clock_monotonic_ns();
	g_autofree struct perf_ring **busy = g_new(struct perf_ring *, stream->ring_count);
	size_t busy_count = 0;
	for (struct perf_ring *ring = stream->rings; ring < stream->rings + stream->ring_count; ring++) {
		if (!ring->control)
			continue;
		ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
		peek(ring);
		if (ring->next_ns <= until_ns)
			busy[busy_count++] = ring;
		else if (ring->next_ns != NO_RECORD && ring->next_ns > clock_monotonic_ns() + NS_PER_S)
			discard_all(ring);
	}
	while (busy_count) {
		size_t first = 0;
		for (size_t i = 1; i < busy_count; i++)
			first = busy[i]->next_ns < busy[first]->next_ns ? i : first;
		pass_on_next(stream, busy[first]);
		if (busy[first]->next_ns > until_ns)
			busy[first] = busy[--busy_count];
	}
	for (struct perf_ring *ring = stream->rings; ring < stream->rings + stream->ring_count; ring++) {
		if (stream->setup.reconnect && has_stalled(stream, ring, until_ns))
			renew(stream, ring);
		else if (ring->has_discarded)
			report_loss(stream, ring);
		ring->has_discarded = false;
	}
	stream->is_reading = false;
}

static int on_readable(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
	struct perf_stream *stream = context;
	perf_stream_read(stream);
	if (stream->setup.has_read)
		stream->setup.has_read(stream->setup.context);
	return 0;
}

static struct error *open_ring(struct perf_stream *stream, struct perf_ring *ring, int cpu)
{
	bool wakes_at_once = ring->is_for_tasks && stream->setup.wakes_for_each_task_record;
	ring->fd = perf_events_open_ring_owner(cpu, wakes_at_once ? 1 : ring->size / 4);
	if (ring->fd < 0)
		return errno == ENODEV ? NULL : error_from_errno(errno, "open a perf ring");
	size_t page_size = sysconf(_SC_PAGESIZE);
	void *memory = mmap(NULL, page_size + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED)
		return error_new(ERROR_FULL, "no memory can be locked for a perf ring; raise RLIMIT_MEMLOCK");
	ring->control = memory;
	ring->data = (const uint8_t *)memory + page_size;
	int result = sd_event_add_io(stream->setup.event, &ring->source, ring->fd, EPOLLIN, on_readable, stream);
	return result < 0 ? error_from_errno(-result, "watch a perf ring") : NULL;
}

static void close_ring(struct perf_ring *ring)
{
	sd_event_source_disable_unref(ring->source);
	if (ring->control)
		munmap(ring->control, sysconf(_SC_PAGESIZE) + ring->size);
	fd_close(ring->fd);
}

static void close_rings(struct perf_stream *stream)
{
	for (struct perf_ring *ring = stream->rings; ring < stream->rings + stream->ring_count; ring++)
		close_ring(ring);
	stream->ring_count = 0;
}

static struct error *open_rings(struct perf_stream *stream, int cpu_count, size_t ring_bytes)
{
	close_rings(stream);
	for (int i = 0; i < 2 * cpu_count; i++) {
		struct perf_ring *ring = &stream->rings[stream->ring_count++];
		*ring = (struct perf_ring){.fd = -1, .is_for_tasks = i % 2};
		ring->size = ring->is_for_tasks ? MIN(TASK_RING_BYTES, ring_bytes / 2) : ring_bytes;
		if (ring->is_for_tasks || stream->setup.ring_bytes)
			TRY(open_ring(stream, ring, i / 2));
	}
	return NULL;
}

/* An ordinary user's streams share one allowance of locked memory, so none takes more than a third of it. */
static size_t most_ring_bytes(int cpu_count)
{
	struct rlimit limit;
	size_t most = PERF_STREAM_MAX_BYTES / cpu_count;
	if (!geteuid() || getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return most;
	return MIN(most, (limit.rlim_cur / cpu_count + GRANTED_BYTES_PER_CPU) / 3);
}

struct error *perf_stream_new(const struct perf_stream_setup *setup, struct perf_stream **ret)
{
	int cpu_count = get_nprocs_conf();
	CLEANUP(perf_stream_free) struct perf_stream *stream = g_new(struct perf_stream, 1);
	*stream = (struct perf_stream){
		.setup = *setup, .rings = g_new(struct perf_ring, 2 * cpu_count), .joined = g_malloc(UINT16_MAX + 1)};
	size_t ring_bytes = MIN_RING_BYTES;
	while (2 * ring_bytes <= MIN(setup->ring_bytes, most_ring_bytes(cpu_count)))
		ring_bytes *= 2;
	struct error *err;
	while ((err = open_rings(stream, cpu_count, ring_bytes)) && error_kind(err) == ERROR_FULL &&
	       ring_bytes > MIN_RING_BYTES) {
		error_free(err);
		ring_bytes /= 2;
	}
	if (!err)
		*ret = TAKE(stream);
	return err;
}

void perf_stream_free(struct perf_stream *stream)
{
	if (!stream)
		return;
	close_rings(stream);
	g_free(stream->rings);
	g_free(stream->joined);
	g_free(stream);
}

struct error *perf_stream_connect(struct perf_stream *stream, const struct perf_events *events)
{
	bool is_for_tasks = perf_events_source(events) == PERF_SOURCE_TASKS;
	FOR_EACH_ELEMENT (const struct perf_descriptor, descriptor, perf_events_descriptors(events)) {
		const struct perf_ring *ring = &stream->rings[2 * descriptor->cpu + is_for_tasks];
		/* To connect an event again, the kernel first waits for an RCU grace period. */
		if (stream->renewed && ring != stream->renewed)
			continue;
		if (ring->control && ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return error_from_errno(errno, "connect a perf event to its ring");
	}
	return NULL;
}

void perf_stream_wake_for_tasks(struct perf_stream *stream, bool wakes)
{
	for (const struct perf_ring *ring = stream->rings; ring < stream->rings + stream->ring_count; ring++)
		if (ring->is_for_tasks && ring->source)
			sd_event_source_set_enabled(ring->source, wakes ? SD_EVENT_ON : SD_EVENT_OFF);
}
