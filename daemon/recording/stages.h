/* The stages of the daemon that all recordings share. */
#pragma once

#include "daemon/ingest/arena.h"
#include "daemon/symbols/symbols.h"
#include "daemon/worker/worker.h"

struct stages {
	sd_event *event;
	struct storage *storage;
	struct symbols *symbols;
	struct unwinder *unwinder;
	struct worker *linkage_worker;
	struct module *agent; /* The agent's own image; NULL if it could not be made. */
	struct arena *arena; /* For the next target; NULL before the first. */
	int last_pid_fd;
};

/* described is called whenever a module's info has arrived. */
void stages_open(struct stages *stages, sd_event *event, struct storage *storage, void (*described)(void *context),
		 void *context);
void stages_close(struct stages *stages);

/* Gives a reference to an arena with room. One that has filled lasts as long as the recordings that use it. */
MUST_USE struct error *stages_arena(struct stages *stages, struct arena **ret);
/* Changes whenever any thread or process on the machine has been made. */
uint64_t stages_last_pid(const struct stages *stages);
