/* Receives one agent's records exactly once each. */
#include "daemon/agent/channel.h"

#include <sys/socket.h>

#include "agent/wire.h"
#include "common/clock.h"
#include "daemon/agent/memory_private.h"

/* More than the socket can hold, and few enough that a flood does not hold up other targets. */
#define MAX_BATCHES_AT_ONCE 512
#define BATCHES_PER_WAKE 8
/* What a batch costs against the rate at least, so that tiny ones are limited too. */
#define MIN_BATCH_COST 2048

struct channel {
	struct shared *shared;
	int socket_fd; /* -1 once it has closed. */
	sd_event_source *source;
	channel_records *records;
	void *context;
	uint64_t positions[SHARED_RINGS]; /* How far each ring has been read. */
	int64_t second_ns;
	size_t bytes_this_second;
	uint64_t bytes_read;
	struct error *broken;
};

/* One for all channels, as they all run in the event loop. */
static struct {
	struct wire_batch batch;
	uint8_t bytes[SHARED_RING_BYTES];
} buffer;

static bool may_read(struct channel *channel)
{
	int64_t now_ns = clock_monotonic_ns();
	if (now_ns - channel->second_ns > NS_PER_S) {
		channel->second_ns = now_ns;
		channel->bytes_this_second = 0;
	}
	bool may = !channel->broken && channel->bytes_this_second < CHANNEL_MAX_BYTES_PER_S;
	if (channel->source)
		sd_event_source_set_enabled(channel->source,
					    may && channel->socket_fd >= 0 ? SD_EVENT_ON : SD_EVENT_OFF);
	return may;
}

/* buffer holds size bytes of the ring from position on. */
static void deliver(struct channel *channel, uint64_t ring, uint64_t position, size_t size)
{
	channel->bytes_this_second += MAX(size, MIN_BATCH_COST);
	uint64_t seen = channel->positions[ring] > position ? channel->positions[ring] - position : 0;
	if (seen >= size)
		return;
	channel->positions[ring] = position + size;
	channel->bytes_read += size - seen;
	channel->broken = channel->records(channel->context, buffer.bytes + seen, size - seen);
}

/*
 * Reads one batch into buffer. An agent sends no descriptors, but a read would close any that its process does send,
 * and that can wait for ever. So it peeks first, and leaves such a message in the socket with the result SSIZE_MAX.
 */
static ssize_t receive_batch(int fd)
{
	struct msghdr message = {0};
	if (recvmsg(fd, &message, MSG_PEEK | MSG_DONTWAIT) < 0)
		return -1;
	return message.msg_flags & MSG_CTRUNC ? SSIZE_MAX : recv(fd, &buffer, sizeof(buffer), MSG_DONTWAIT | MSG_TRUNC);
}

/* Returns whether the socket is now empty. */
static bool receive(struct channel *channel, int max_batches)
{
	for (int i = 0; i < max_batches && channel->socket_fd >= 0; i++) {
		if (!may_read(channel))
			return false;
		ssize_t got = receive_batch(channel->socket_fd);
		if (got < 0 && errno == EAGAIN)
			return true;
		if (got <= 0)
			channel->socket_fd = -1;
		else if ((size_t)got < sizeof(buffer.batch) || (size_t)got > sizeof(buffer) || got % 8 ||
			 buffer.batch.ring >= SHARED_RINGS || buffer.batch.position % 8)
			channel->broken =
				error_new(ERROR_INVALID, "something other than its agent wrote to the agent's socket");
		else
			deliver(channel, buffer.batch.ring, buffer.batch.position, got - sizeof(buffer.batch));
	}
	return may_read(channel) && channel->socket_fd < 0;
}

static int on_readable(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *data)
{
	receive(data, BATCHES_PER_WAKE);
	return 0;
}

static void collect_ring(struct channel *channel, uint32_t index, uint64_t start)
{
	struct shared_ring *ring = &channel->shared->rings[index];
	uint64_t from = MAX(start, channel->positions[index]), end = ring->end;
	if (end <= from)
		return;
	size_t size = end - from, offset = from % SHARED_RING_BYTES;
	bool fits = size <= SHARED_RING_BYTES && size % 8 == 0 && from % 8 == 0;
	if (fits) {
		size_t before_wrap = MIN(size, SHARED_RING_BYTES - offset);
		memcpy(buffer.bytes, channel->shared->ring_bytes[index] + offset, before_wrap);
		memcpy(buffer.bytes + before_wrap, channel->shared->ring_bytes[index], size - before_wrap);
	}
	/* If the start has passed from, the agent has sent these bytes and may have been overwriting them. */
	atomic_thread_fence(memory_order_acquire);
	if (ring->start > from)
		return;
	if (!fits) {
		channel->broken = error_new(ERROR_INVALID, "it has overwritten its agent's memory");
		return;
	}
	deliver(channel, index, from, size);
	ring->collected = end;
}

void channel_collect(struct channel *channel)
{
	channel->shared->urgent = false;
	/* What lies before these has been sent, and must be read first. */
	uint64_t starts[SHARED_RINGS];
	bool has_news = channel->bytes_this_second >= CHANNEL_MAX_BYTES_PER_S;
	for (uint32_t i = 0; i < SHARED_RINGS; i++) {
		starts[i] = channel->shared->rings[i].start;
		has_news |= channel->shared->rings[i].end != channel->positions[i];
	}
	if (!has_news || !receive(channel, MAX_BATCHES_AT_ONCE))
		return;
	for (uint32_t i = 0; i < SHARED_RINGS && !channel->broken; i++)
		collect_ring(channel, i, starts[i]);
}

struct channel_mark channel_mark(const struct channel *channel)
{
	struct channel_mark mark;
	for (uint32_t i = 0; i < SHARED_RINGS; i++)
		mark.ends[i] = channel->shared->rings[i].end;
	return mark;
}

bool channel_has_read(const struct channel *channel, const struct channel_mark *mark)
{
	for (uint32_t i = 0; i < SHARED_RINGS && !channel->broken; i++)
		if (channel->positions[i] < mark->ends[i])
			return false;
	return true;
}

bool channel_has_urgent(const struct channel *channel)
{
	return channel->shared->urgent;
}

bool channel_needs_collecting(const struct channel *channel)
{
	bool needs = channel_has_urgent(channel) || channel->bytes_this_second >= CHANNEL_MAX_BYTES_PER_S;
	for (uint32_t i = 0; i < SHARED_RINGS && !needs; i++) {
		const struct shared_ring *ring = &channel->shared->rings[i];
		needs = (int64_t)(ring->end - MAX(ring->start, channel->positions[i])) >
			(int64_t)SHARED_RING_BYTES / 16;
	}
	return needs;
}

uint64_t channel_bytes_read(const struct channel *channel)
{
	return channel->bytes_read;
}

const struct error *channel_broken(const struct channel *channel)
{
	return channel->broken;
}

struct channel *channel_new(sd_event *event, struct agent_memory *memory, int socket_fd, channel_records *records,
			    void *context)
{
	struct channel *channel = g_new(struct channel, 1);
	*channel = (struct channel){
		.shared = memory->shared, .socket_fd = socket_fd, .records = records, .context = context};
	/* Without the event source, the socket is still read whenever the rings are. */
	if (socket_fd >= 0)
		sd_event_add_io(event, &channel->source, socket_fd, EPOLLIN, on_readable, channel);
	return channel;
}

void channel_free(struct channel *channel)
{
	if (!channel)
		return;
	sd_event_source_disable_unref(channel->source);
	error_free(channel->broken);
	g_free(channel);
}
