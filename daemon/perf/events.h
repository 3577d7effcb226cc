/*
 * Opens perf events that write to a ring and send no signal. One struct perf_events has a descriptor for each CPU and
 * thread of its scope. Give it to perf_stream_connect(), and then enable it.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

#define PERF_MAX_DESCRIPTORS 16384
/* A record's size has 16 bits, and the rest of a sample needs some of that. */
#define PERF_MAX_STACK_BYTES (60 * 1024)

enum perf_source {
	/*
	 * No samples, but the records of fork, exit, exec, comm and executable mappings that a perf_tracker needs.
	 * A thread that has inherited it also reports its CPU time when it ends.
	 */
	PERF_SOURCE_TASKS,
	PERF_SOURCE_CLOCK, /* The period is in nanoseconds of CPU time. */
	PERF_SOURCE_PAGE_FAULTS,
	PERF_SOURCE_TRACEPOINT,
};

struct perf_event_spec {
	enum perf_source source;
	uint64_t period; /* For a clock. The kernel samples every fault or hit of a tracepoint, unless hz is set. */
	uint32_t hz; /* If not 0, the kernel keeps adjusting the period to give this many samples a second. */
	uint64_t tracepoint_id; /* From tracefs. */
	const char *filter; /* For a tracepoint; may be NULL. */
	/* Also sample while the thread is in the kernel. It takes privileges, or perf_event_paranoid below 2. */
	bool includes_kernel;
	bool kernel_chain; /* Needs includes_kernel. */
	bool omits_mappings; /* For PERF_SOURCE_TASKS. */
	bool omits_cpu_times; /* The same. */
	bool page_size; /* Of a page fault's address. This needs Linux 5.11. */
	bool cgroup_id; /* Not together with page_size. */
	uint32_t stack_bytes; /* How much of the user stack to copy; a multiple of 8. */
};

enum perf_scope_kind {
	PERF_SCOPE_THREADS,
	PERF_SCOPE_CGROUP, /* This and the next take privileges. */
	PERF_SCOPE_HOST,
};

struct perf_scope {
	enum perf_scope_kind kind;
	/* Threads that have ended are skipped. The caller must check that its user may profile them. */
	const pid_t *tids;
	size_t tid_count;
	bool inherit; /* Also the threads that they start from now on. A clock's period starts afresh in each. */
	bool threads_only; /* With inherit: leave out child processes. This needs Linux 5.13. */
	int cgroup_fd; /* A cgroup's folder, only lent. It includes the cgroups below. */
};

struct perf_events;
/*
 * The events start disabled. Opening waits for an exec of the target to finish, so do it in a job. The error is
 * ERROR_DENIED if they are forbidden, and ERROR_GONE if none of the threads is left. Its message says why.
 */
MUST_USE struct error *perf_events_open(const struct perf_event_spec *spec, const struct perf_scope *scope,
					struct perf_events **ret);
/* Stops them at once, inherited ones too, and closes them in another thread. Accepts NULL. */
void perf_events_close(struct perf_events *events);
DEFINE_CLEANUP(struct perf_events *, perf_events_close);

/* Applies to inherited events as well. */
void perf_events_enable(const struct perf_events *events, bool enable);
/* Applies to the threads of the scope and to threads born from now on. Others keep the period that they inherited. */
void perf_events_set_period(const struct perf_events *events, uint64_t period);
/* Whether a sample's event_id is of these events, for a stream that carries several kinds. */
bool perf_events_have_id(const struct perf_events *events, uint64_t event_id);

/* Whether this daemon may sample its own user's threads, with or without their time in the kernel. It never waits. */
MUST_USE struct error *perf_events_check(bool includes_kernel);

/* The rest is for stream.c. */

struct perf_descriptor {
	int fd, cpu;
};
const GArray *perf_events_descriptors(const struct perf_events *events);
enum perf_source perf_events_source(const struct perf_events *events);
/* An event of our own that records nothing, to own a CPU's ring. Returns -1 with errno set on failure. */
int perf_events_open_ring_owner(int cpu, uint32_t wakeup_bytes);
