/* One process image's layouts over time: reads them when asked, and publishes the latest to its agent. */
#pragma once

#include "agent/shared.h"
#include "daemon/ingest/arena.h"
#include "daemon/ingest/layout.h"
#include "daemon/symbols/jit.h"

struct saved_maps_setup {
	sd_event *event;
	struct symbols *symbols;
	struct module *agent; /* May be NULL. */
	int proc_fd; /* Must outlast it. */
	/* A reading has finished, with or without a new layout. */
	void (*read)(void *context);
	void *context;
};

struct saved_maps;
struct saved_maps *saved_maps_new(const struct saved_maps_setup *setup);
void saved_maps_free(struct saved_maps *saved); /* Accepts NULL. */

/*
 * From now on, publishes code maps there, with tables in the arena, and hands jitdump files to jit. A reading is
 * dropped once the memory behind mem_fd is gone. All must outlast it.
 */
void saved_maps_connect(struct saved_maps *saved, struct shared *shared, struct arena *arena, struct jit *jit,
			int mem_fd);
/* An agent that may not probe cannot check that a library is still there, so it is not told of those that can unload.
 */
void saved_maps_set_probing(struct saved_maps *saved, bool probing);

/* Asks for a reading that begins after this time, on CLOCK_MONOTONIC. Readings are spaced out by their cost. */
void saved_maps_want(struct saved_maps *saved, int64_t after_ns);
/* Goes on with whatever was waiting for time to pass, for a module's info or for a table. */
void saved_maps_poll(struct saved_maps *saved);
/* Whether it has such a reading, or never will. */
bool saved_maps_has_read(const struct saved_maps *saved, int64_t after_ns);
/* Whether a reading has been asked for and is not there yet. */
bool saved_maps_is_busy(const struct saved_maps *saved);

/* Whether some module's unwind table is still being built, or did not fit. */
bool saved_maps_lacks_tables(const struct saved_maps *saved);

/* These two only lend the layout. The latest is empty before the first reading. */
struct layout *saved_maps_latest(const struct saved_maps *saved);
/* What a code map was made from; NULL if it is long gone, or never was. */
struct layout *saved_maps_published(const struct saved_maps *saved, uint32_t generation);
/*
 * A new reference to what can be trusted at a time, and for clock_coarse_lag_ns() before it: ranges that did not change
 * between the readings around it.
 */
struct layout *saved_maps_around(const struct saved_maps *saved, int64_t time_ns);
