/* One reading of the counters of the host, its processes and their cgroups. It never changes once it has been taken. */
#pragma once

#include <stdatomic.h>

#include "common/container.h"
#include "common/process.h"
#include "daemon/target/cgroup.h"
#include "db/usage/usage.h"

/* Shared by the processes whose /proc/PID/cgroup has the same text. */
struct cgroup_reading {
	char *cgroups;
	char *unit; /* May be NULL. */
	struct container *container; /* May be NULL. */
	struct cgroup_limits limits;
};

struct process_reading {
	pid_t pid;
	int64_t cpu_ns; /* Exact, where stat has only hundredths of a second. */
	struct process_stat stat;
	const struct cgroup_reading *cgroup;
	int64_t cgroup_read_ns; /* On the monotonic clock. */
	/* How long its threads have waited for a CPU since the snapshot before, or USAGE_NONE. */
	int64_t runqueue_ns;
	GHashTable *thread_waits; /* Each thread's total by tid, once they are watched; else NULL. */
};

struct usage_snapshot {
	int64_t monotonic_ns, unix_ns;
	uint64_t boot_ticks; /* Its time, as a process_stat's start_ticks. */
	bool is_full; /* Idle processes were read again too. */
	struct usage_bucket host; /* As host_counters_read() gives it. */
	GHashTable *processes; /* struct process_reading by pid. */
	GHashTable *
		cgroups; /* struct cgroup_reading by its text. It also has those that have just lost their processes. */
};

struct usage_snapshot *usage_snapshot_new(void); /* Empty. */
struct usage_snapshot *usage_snapshot_ref(struct usage_snapshot *snapshot); /* Both accept NULL. */
void usage_snapshot_unref(struct usage_snapshot *snapshot);
DEFINE_CLEANUP(struct usage_snapshot *, usage_snapshot_unref);

static inline const struct process_reading *usage_snapshot_process(const struct usage_snapshot *snapshot, pid_t pid)
{
	return g_hash_table_lookup(snapshot->processes, GINT_TO_POINTER(pid));
}

struct snapshot_request {
	char *cgroup; /* Only the processes in or below this one, or NULL for all. */
	struct usage_snapshot *previous; /* Spares reading the processes that have not run since. May be NULL. */
	GHashTable *recorded; /* Its keys are the pids whose threads are to be watched. */
	GHashTable *hung; /* Its keys are the pids whose files are not to be read. */
	atomic_int reading_pid; /* Set to the process that is being read, so that another thread can tell what hangs. */
};
/* Returns NULL if the cgroup does not exist. It can wait on a process for ever: call it in a job. */
struct usage_snapshot *usage_snapshot_take(struct snapshot_request *request);
