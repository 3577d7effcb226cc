/* A small ring for the page faults of one thread, whose event is to signal that thread as well. */
#pragma once

#include <linux/perf_event.h>

#include "common/error.h"
#include "daemon/perf/record.h"

/* A disabled event for about hz faults in user mode a second. Samples have registers and the page's size, no stack. */
struct perf_event_attr perf_thread_ring_fault_event(uint32_t hz);

struct perf_thread_ring;
/*
 * Opens a ring for such an event of that thread to write to. Closing event_fd ends the event, whatever becomes of the
 * ring. It waits for an exec of the target to finish, so call it in a job.
 */
MUST_USE struct error *perf_thread_ring_open(pid_t tid, int event_fd, struct perf_thread_ring **ret);
void perf_thread_ring_free(struct perf_thread_ring *ring); /* Accepts NULL. */

/* Passes on what has been written. A record is good only during the call. */
void perf_thread_ring_read(struct perf_thread_ring *ring,
			   void (*record)(void *context, const struct perf_record *record), void *context);
