/* Starts and ends worker processes. */
#pragma once

#include <stdint.h>
#include <systemd/sd-event.h>

#include "common/error.h"

struct spawned {
	int socket; /* Does not block. */
	int pidfd;
};

#define SPAWNED_NONE ((struct spawned){-1, -1})

/* Runs this program again as a worker. Call it from the loop's thread: the worker dies with the thread. */
MUST_USE struct error *spawn_worker(const char *name, uint32_t memory_mib, struct spawned *ret);
/* Kills it, leaves it for the loop to reap, and sets *spawned to SPAWNED_NONE, which it also accepts. */
void spawn_end(sd_event *event, struct spawned *spawned);
