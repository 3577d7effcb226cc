/* Gathers records in rings, and sends them in batches. */
#include "agent/signal/lane.h"

#include <errno.h>

#include "agent/signal/section.h"
#include "agent/signal/socket.h"

#define BATCH_BYTES (32 * 1024UL)

static _Atomic uint32_t lanes_busy WIPED_ON_FORK;
static _Atomic uint32_t lanes_used WIPED_ON_FORK;
static struct lane lanes[SHARED_RINGS] WIPED_ON_FORK;

SIGNAL_SAFE struct lane *lane_take(uint32_t first)
{
	for (uint32_t i = 0; i < SHARED_RINGS; i++) {
		uint32_t index = (first + i) % SHARED_RINGS, bit = 1U << index;
		if (atomic_fetch_or_explicit(&lanes_busy, bit, memory_order_acquire) & bit)
			continue;
		if (!(atomic_load_explicit(&lanes_used, memory_order_relaxed) & bit))
			atomic_fetch_or(&lanes_used, bit);
		lanes[index].index = index;
		lanes[index].is_quiet = false;
		lanes[index].record_end = 0;
		return &lanes[index];
	}
	return NULL;
}

SIGNAL_SAFE void lane_give_back(struct lane *lane)
{
	atomic_fetch_and_explicit(&lanes_busy, ~(1U << lane->index), memory_order_release);
}

SIGNAL_SAFE uint32_t lane_busy_set(void)
{
	return atomic_load_explicit(&lanes_busy, memory_order_relaxed);
}

SIGNAL_SAFE struct lane *lane_at(uint32_t index)
{
	return &lanes[index];
}

/* The daemon must be able to see the new start before any byte below it changes. */
static void move_start(struct lane *lane, uint64_t start)
{
	atomic_store_explicit(&agent_live.shared->rings[lane->index].start, start, memory_order_relaxed);
	atomic_thread_fence(memory_order_release);
	lane->start = start;
	section_order();
}

SIGNAL_SAFE bool lane_reserve(struct lane *lane, uint64_t size)
{
	lane->record_end = 0;
	section_order();
	uint64_t collected = agent_live.shared->rings[lane->index].collected;
	if (collected > lane->start && collected <= lane->end && collected % 8 == 0)
		move_start(lane, collected);
	/* An empty ring starts over, so that most of it is never touched. A section can end with the start ahead. */
	if (lane->start >= lane->end && lane->end % SHARED_RING_BYTES) {
		move_start(lane, lane->end + SHARED_RING_BYTES - lane->end % SHARED_RING_BYTES);
		lane->end = lane->start;
	}
	section_order();
	lane->cursor = lane->end;
	lane->record_end = lane->end + size;
	return size <= SHARED_RING_BYTES - (lane->end - lane->start);
}

SIGNAL_SAFE void lane_put(struct lane *lane, const void *bytes, uint64_t size)
{
	typedef uint64_t __attribute__((may_alias)) word;
	const word *from = bytes;
	word *ring = (word *)agent_live.shared->ring_bytes[lane->index];
	uint64_t at = lane->cursor / 8;
	for (uint64_t i = 0; i < size / 8; i++)
		ring[(at + i) % (SHARED_RING_BYTES / 8)] = from[i];
	lane->cursor += size;
}

/* What cannot be sent stays in the ring, where the daemon collects it. */
static void send_batch(struct lane *lane)
{
	if (agent_live.socket_lost || lane->is_quiet || !state_allows(ALLOW_SEND))
		return;
	if (lane->section_thread)
		arch_section_leave();
	if (!socket_is_ours(&agent_kept.socket)) {
		agent_live.socket_lost = true;
		return;
	}
	uint8_t *ring = agent_live.shared->ring_bytes[lane->index];
	uint64_t size = lane->end - lane->start;
	uint64_t offset = lane->start % SHARED_RING_BYTES;
	uint64_t before_wrap = size < SHARED_RING_BYTES - offset ? size : SHARED_RING_BYTES - offset;
	struct wire_batch batch = {.ring = lane->index, .position = lane->start};
	struct iovec pieces[] = {{&batch, sizeof(batch)}, {ring + offset, before_wrap}, {ring, size - before_wrap}};
	struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 3};
	long sent = SYSCALL(sendmsg, agent_kept.socket.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent > 0)
		move_start(lane, lane->end);
	else if (sent == -EPIPE || sent == -ECONNRESET)
		agent_live.socket_lost = true;
}

static void publish(struct lane *lane)
{
	struct shared *shared = agent_live.shared;
	atomic_store_explicit(&shared->rings[lane->index].end, lane->end, memory_order_release);
	if (lane->is_urgent)
		shared->urgent = true;
	if (lane->is_urgent || lane->end - lane->start >= BATCH_BYTES)
		send_batch(lane);
}

SIGNAL_SAFE void lane_commit(struct lane *lane, bool urgent)
{
	lane->is_urgent = urgent;
	section_order();
	lane->end = lane->cursor;
	section_order();
	publish(lane);
}

SIGNAL_SAFE bool lane_finish_commit(struct lane *lane)
{
	if (!lane->record_end || lane->record_end != lane->end)
		return false;
	publish(lane);
	return true;
}

SIGNAL_SAFE void lane_reset_all(void)
{
	uint32_t used = atomic_exchange(&lanes_used, 0);
	for (uint32_t index = 0; index < SHARED_RINGS; index++) {
		if (!(used & 1U << index))
			continue;
		lanes[index].start = lanes[index].end = 0;
		lanes[index].cache = (struct walk_cache){0};
	}
	lanes_busy = 0;
}
