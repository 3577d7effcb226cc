/* A worker, and the addresses that wait for it to name them. The names go into the batch being filled. */
#pragma once

#include "daemon/storage/storage.h"
#include "daemon/symbols/module.h"
#include "daemon/worker/worker.h"

enum lane_kind {
	LANE_SYMBOLS, /* Quick: the module's own tables. */
	LANE_DEBUG, /* May take minutes: DWARF and separate debug files. */
};

struct lane;
/* progress is called whenever some addresses have been dealt with. */
struct lane *lane_new(sd_event *event, struct storage *storage, enum lane_kind kind, void (*progress)(void *context),
		      void *context);
void lane_free(struct lane *lane); /* Accepts NULL. */
struct worker *lane_worker(const struct lane *lane);

/* The module must have been described. It is referred to until its addresses are named. */
void lane_add(struct lane *lane, struct module *module, const uint64_t *addresses, size_t count);
/* Sets to work on all that has been added. */
void lane_start(struct lane *lane);
/*
 * Has the module's stored frames named again, since there is more to go on than there may have been: else one function
 * would have two names. source tells apart what there is to go on, and each source is used once.
 */
void lane_revisit(struct lane *lane, const struct module *module, uint64_t source);
/* Whether addresses still wait that were started between two times on CLOCK_MONOTONIC. */
bool lane_has_work(const struct lane *lane, int64_t from_ns, int64_t to_ns);
