/* Reads the counters of the host and its processes. A process that has not run costs one system call. */
#include "daemon/usage/snapshot.h"

#include <stdio.h>

#include "common/clock.h"
#include "daemon/target/identity.h"
#include "daemon/usage/host_counters.h"

#define FULL_EVERY_NS (600 * NS_PER_S)
#define LIMITS_EVERY_NS (60 * NS_PER_S)
/* A process that has used less since the last snapshot has its cgroup read only as often as the limits are. */
#define LITTLE_CPU_NS NS_PER_MS
/* Reading threads costs, so a process with more than a few is watched only once it is recorded or busy. */
#define FEW_THREADS 8
#define WATCH_FROM_PERCENT 1
#define MAX_WATCHED_THREADS 1024

struct snapshot_reader {
	struct snapshot_request *request;
	const struct usage_snapshot *previous; /* Empty for the first. */
	struct usage_snapshot *snapshot;
	bool reads_limits;
};

static void process_reading_free(void *data)
{
	struct process_reading *process = data;
	g_clear_pointer(&process->thread_waits, g_hash_table_unref);
	g_free(process);
}

static void cgroup_reading_free(void *data)
{
	struct cgroup_reading *cgroup = data;
	g_free(cgroup->cgroups);
	g_free(cgroup->unit);
	container_unref(cgroup->container);
	g_free(cgroup);
}

struct usage_snapshot *usage_snapshot_new(void)
{
	struct usage_snapshot *snapshot = g_atomic_rc_box_new0(struct usage_snapshot);
	snapshot->processes = g_hash_table_new_full(NULL, NULL, NULL, process_reading_free);
	snapshot->cgroups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, cgroup_reading_free);
	return snapshot;
}

struct usage_snapshot *usage_snapshot_ref(struct usage_snapshot *snapshot)
{
	return snapshot ? g_atomic_rc_box_acquire(snapshot) : NULL;
}

static void snapshot_clear(void *data)
{
	const struct usage_snapshot *snapshot = data;
	g_hash_table_unref(snapshot->processes);
	g_hash_table_unref(snapshot->cgroups);
}

void usage_snapshot_unref(struct usage_snapshot *snapshot)
{
	if (snapshot)
		g_atomic_rc_box_release_full(snapshot, snapshot_clear);
}

/* Only what can have changed is read again: throttling under a quota, and kills when the host has counted one. */
static const struct cgroup_reading *read_cgroup(struct snapshot_reader *reader, const char *cgroups)
{
	struct cgroup_reading *cgroup = g_hash_table_lookup(reader->snapshot->cgroups, cgroups);
	if (cgroup)
		return cgroup;
	const struct cgroup_reading *old = g_hash_table_lookup(reader->previous->cgroups, cgroups);
	cgroup = g_new0(struct cgroup_reading, 1);
	cgroup->cgroups = g_strdup(cgroups);
	cgroup->unit = old ? g_strdup(old->unit) : identity_unit_in(cgroups);
	cgroup->container =
		old && old->container && old->container->name ? container_ref(old->container) : container_find(cgroups);
	if (old)
		cgroup->limits = old->limits;
	if (!old || reader->reads_limits || old->limits.cpu_millicores >= 0)
		cgroup_read_cpu(cgroups, &cgroup->limits);
	if (!old || reader->reads_limits || reader->snapshot->host.oom_kills != reader->previous->host.oom_kills)
		cgroup_read_memory(cgroups, &cgroup->limits);
	g_hash_table_insert(reader->snapshot->cgroups, cgroup->cgroups, cgroup);
	return cgroup;
}

/* The second field of schedstat, or -1. */
static int64_t read_thread_wait_ns(int proc_fd, pid_t tid)
{
	CLEANUP(fd_close) int fd = proc_open_file(proc_fd, tid, "schedstat", O_RDONLY);
	char text[80] = {0};
	const char *space = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strchr(text, ' ') : NULL;
	return space ? strtoll(space, NULL, 10) : -1;
}

/* The kernel has no total for a process, so what a thread waited in its last bucket is missed. */
static void read_waits(struct process_reading *process, int proc_fd, GHashTable *old_waits, bool is_new)
{
	if (process->stat.threads > MAX_WATCHED_THREADS)
		return;
	/* Most processes have one thread, and listing it would take a third of their system calls. */
	g_autoptr(GArray) tids = process->stat.threads == 1
					 ? g_array_append_val(g_array_new(FALSE, FALSE, sizeof(pid_t)), process->pid)
					 : proc_list_threads(proc_fd);
	process->thread_waits = g_hash_table_new(NULL, NULL);
	int64_t sum_ns = 0;
	FOR_EACH_ELEMENT (const pid_t, tid, tids) {
		int64_t wait_ns = read_thread_wait_ns(proc_fd, *tid);
		if (wait_ns < 0)
			continue;
		int64_t old_ns =
			old_waits ? (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(old_waits, GINT_TO_POINTER(*tid)))
				  : 0;
		sum_ns += MAX(wait_ns - old_ns, 0);
		g_hash_table_insert(process->thread_waits, GINT_TO_POINTER(*tid), GSIZE_TO_POINTER(wait_ns));
	}
	if ((old_waits || is_new) && g_hash_table_size(process->thread_waits))
		process->runqueue_ns = sum_ns;
}

static bool is_recorded(const struct snapshot_reader *reader, pid_t pid)
{
	return g_hash_table_contains(reader->request->recorded, GINT_TO_POINTER(pid));
}

/* Returns false if it has gone. */
static bool read_afresh(struct snapshot_reader *reader, struct process_reading *process,
			const struct process_reading *old)
{
	CLEANUP(fd_close) int proc_fd = -1;
	g_autofree char *cgroups = NULL;
	CLEANUP(error_free)
	struct error *err = proc_open(process->pid, &proc_fd) ?: proc_stat(proc_fd, 0, &process->stat);
	if (err)
		return false;
	old = old && old->stat.start_ticks == process->stat.start_ticks ? old : NULL;
	int64_t used_ns = process->cpu_ns - (old ? old->cpu_ns : 0);
	int64_t now_ns = reader->snapshot->monotonic_ns;
	bool is_nearly_idle = old && used_ns < LITTLE_CPU_NS && now_ns < old->cgroup_read_ns + LIMITS_EVERY_NS &&
			      !strcmp(old->stat.comm, process->stat.comm);
	/* In version 1 of cgroups, a process that has ended shows as being in the root. */
	bool keeps_cgroup = old && (!process->stat.is_program || is_nearly_idle);
	process->cgroup_read_ns = keeps_cgroup ? old->cgroup_read_ns : now_ns;
	if (!keeps_cgroup && !process->stat.is_kernel_thread)
		error_free(proc_read(proc_fd, 0, "cgroup", &cgroups, NULL));
	process->cgroup = read_cgroup(reader, cgroups ?: old ? old->cgroup->cgroups : "");

	bool is_new = !old && process->stat.start_ticks >= reader->previous->boot_ticks;
	int64_t elapsed_ns = reader->snapshot->monotonic_ns - reader->previous->monotonic_ns;
	/* Without an earlier reading, the process is judged by its whole life. */
	bool is_busy = used_ns * 100 >= (old || is_new ? elapsed_ns : proc_age_ns(&process->stat)) * WATCH_FROM_PERCENT;
	bool is_watched = is_busy || process->stat.threads <= FEW_THREADS || (old && old->thread_waits) ||
			  is_recorded(reader, process->pid);
	if (process->stat.is_program && is_watched)
		read_waits(process, proc_fd, old ? old->thread_waits : NULL, is_new);
	return true;
}

static void copy_reading(struct snapshot_reader *reader, struct process_reading *process,
			 const struct process_reading *old)
{
	int64_t cpu_ns = process->cpu_ns;
	*process = *old;
	process->cpu_ns = cpu_ns;
	process->cgroup = read_cgroup(reader, old->cgroup->cgroups);
	process->runqueue_ns = old->thread_waits ? 0 : USAGE_NONE;
	if (process->thread_waits)
		g_hash_table_ref(process->thread_waits);
}

/* A process that has not run can still have been given a new parent. */
static bool is_unchanged(const struct snapshot_reader *reader, const struct process_reading *old, int64_t cpu_ns)
{
	const struct process_reading *parent = usage_snapshot_process(reader->previous, old->stat.parent);
	bool has_lost_parent =
		parent && !usage_snapshot_process(reader->snapshot, parent->pid) && proc_cpu_ns(parent->pid) < 0;
	return cpu_ns == old->cpu_ns && !reader->snapshot->is_full && !has_lost_parent &&
	       (old->thread_waits || !is_recorded(reader, old->pid));
}

static void read_process(struct snapshot_reader *reader, pid_t pid)
{
	struct process_reading process = {.pid = pid, .cpu_ns = proc_cpu_ns(pid), .runqueue_ns = USAGE_NONE};
	const struct process_reading *old = usage_snapshot_process(reader->previous, pid);
	bool is_hung = g_hash_table_contains(reader->request->hung, GINT_TO_POINTER(pid));
	if (process.cpu_ns < 0 || (is_hung && !old))
		return;
	atomic_store(&reader->request->reading_pid, pid);
	if (old && (is_hung || is_unchanged(reader, old, process.cpu_ns)))
		copy_reading(reader, &process, old);
	else if (!read_afresh(reader, &process, old))
		return;
	g_hash_table_insert(reader->snapshot->processes, GINT_TO_POINTER(pid), g_memdup2(&process, sizeof(process)));
}

struct usage_snapshot *usage_snapshot_take(struct snapshot_request *request)
{
	CLEANUP(usage_snapshot_unref) struct usage_snapshot *snapshot = usage_snapshot_new();
	CLEANUP(usage_snapshot_unref)
	struct usage_snapshot *previous = usage_snapshot_ref(request->previous) ?: usage_snapshot_new();
	snapshot->monotonic_ns = clock_monotonic_ns();
	snapshot->unix_ns = clock_unix_ns();
	snapshot->boot_ticks = clock_read_ns(CLOCK_BOOTTIME) / (NS_PER_S / sysconf(_SC_CLK_TCK));
	g_autoptr(GArray) pids = request->cgroup ? cgroup_list_processes(request->cgroup) : process_list();
	if (!pids)
		return NULL;
	if (!request->previous)
		previous->boot_ticks = UINT64_MAX;
	snapshot->is_full = snapshot->unix_ns / FULL_EVERY_NS != previous->unix_ns / FULL_EVERY_NS;
	host_counters_read(&snapshot->host);
	struct snapshot_reader reader = {request, previous, snapshot,
					 snapshot->unix_ns / LIMITS_EVERY_NS != previous->unix_ns / LIMITS_EVERY_NS};
	FOR_EACH_ELEMENT (const pid_t, pid, pids)
		read_process(&reader, *pid);
	atomic_store(&request->reading_pid, 0);
	/* A process that has ended may have been killed for want of memory, which only its cgroup can tell. */
	FOR_EACH_VALUE (const struct process_reading, old, previous->processes)
		if (!usage_snapshot_process(snapshot, old->pid))
			read_cgroup(&reader, old->cgroup->cgroups);
	return TAKE(snapshot);
}
