/* Receives one agent's records exactly once each: from its socket, and from its rings what is not yet sent. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/agent/memory.h"

/* Past this, the rest waits; the agent drops and counts what it then has no room for. */
#define CHANNEL_MAX_BYTES_PER_S (32UL << 20)

/* Gets whole records in aligned memory of the daemon's own, only lent. An error breaks the channel. */
typedef struct error *channel_records(void *context, const void *bytes, size_t size);

struct channel;
/* memory and socket_fd, which may be -1, must outlast it. */
struct channel *channel_new(sd_event *event, struct agent_memory *memory, int socket_fd, channel_records *records,
			    void *context);
void channel_free(struct channel *channel); /* Accepts NULL. */

/* Takes everything that the agent has written so far. */
void channel_collect(struct channel *channel);
/* How far the agent had written at some moment. */
struct channel_mark {
	uint64_t ends[SHARED_RINGS];
};
struct channel_mark channel_mark(const struct channel *channel);
bool channel_has_read(const struct channel *channel, const struct channel_mark *mark);
/* Whether the agent has written, since the last collection, something that should not wait. */
bool channel_has_urgent(const struct channel *channel);
/* Whether a ring is filling, or holds something that should not wait. */
bool channel_needs_collecting(const struct channel *channel);
uint64_t channel_bytes_read(const struct channel *channel);
/* Why it has stopped reading, or NULL. */
const struct error *channel_broken(const struct channel *channel);
