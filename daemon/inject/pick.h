/* Stops one thread of a process, choosing the thread and the moment so that no system call suffers. */
#pragma once

#include "daemon/inject/tracee.h"

struct pick {
	const pid_t *tids; /* The candidates; NULL for all threads. */
	size_t tid_count;
	bool is_go;
	bool only_at_once; /* Take a thread that is safe right now, or fail with ERROR_BUSY. */
};
MUST_USE struct error *pick_thread(struct tracer *tracer, const struct pick *pick, struct tracee *ret);
/* The first half of that, for a look at the thread before any signal is delivered. tracee_hold() must follow. */
MUST_USE struct error *pick_stop(struct tracer *tracer, const struct pick *pick, struct stop *ret);

/* If this stop is for a signal from a trap timer or a trigger of ours, swallows it and returns true. */
bool pick_swallow_trap(struct stop *stop, int trigger_fd);
