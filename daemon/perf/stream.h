/*
 * The rings that perf events write to, read as one stream of records in order of time. Each CPU has one ring for
 * samples and one for the records of PERF_SOURCE_TASKS, so that a flood of samples cannot cost a mapping or an exec.
 * Any number of events, of any number of processes, can share a stream. It is for the event loop only.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/perf/events.h"
#include "daemon/perf/record.h"

/* For the samples of all CPUs together. */
#define PERF_STREAM_MAX_BYTES (32UL << 20)

struct perf_stream_setup {
	sd_event *event;
	/*
	 * The size of each CPU's ring of samples. A sample takes its event's whole stack_bytes. The size is reduced on
	 * large machines, and to fit what an ordinary user may lock in memory. With 0, it carries only the records of
	 * tasks.
	 */
	size_t ring_bytes;
	bool wakes_for_each_task_record; /* See perf_stream_wake_for_tasks(). */
	/* The record is good only during the call, which must not free the stream. */
	void (*record)(void *context, const struct perf_record *record);
	void (*has_read)(void *context); /* A reading that the stream began by itself is over. May be NULL. */
	/*
	 * For a stream that carries PERF_KIND_CPU_TIME. A ring has stalled and been replaced: call
	 * perf_stream_connect() for all events again. A PERF_KIND_LOST follows.
	 */
	void (*reconnect)(void *context);
	void *context;
};

struct perf_stream;
/* The first perf event after a second without any takes the kernel some milliseconds: open the events before this. */
MUST_USE struct error *perf_stream_new(const struct perf_stream_setup *setup, struct perf_stream **ret);
void perf_stream_free(struct perf_stream *stream); /* Accepts NULL. Unread records are lost. */
DEFINE_CLEANUP(struct perf_stream *, perf_stream_free);

/* Has these events write to the stream. They may be closed before or after it. */
MUST_USE struct error *perf_stream_connect(struct perf_stream *stream, const struct perf_events *events);
/*
 * Passes on all that has happened until now. The stream reads by itself only when a ring is a quarter full, so call
 * this at each flush. It does nothing if it is called from the callback.
 */
void perf_stream_read(struct perf_stream *stream);
/* Turns off, and on again, the reading that the records of PERF_SOURCE_TASKS set off. */
void perf_stream_wake_for_tasks(struct perf_stream *stream, bool wakes);
