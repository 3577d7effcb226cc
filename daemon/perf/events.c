/* Opens perf events that write to a ring. */
#include "daemon/perf/events.h"

#include <linux/perf_event.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "daemon/inject/kernel_bugs.h"
#include "daemon/job/thread.h"
#include "daemon/perf/arch/arch.h"
#include "daemon/perf/record.h"

struct perf_events {
	enum perf_source source;
	GArray *descriptors; /* Of struct perf_descriptor. */
	GArray *anchors; /* Of int; see open_anchor(). */
	GHashTable *ids;
	size_t reserved; /* Its part of reserved_descriptors. */
};

/* For the events on the threads of all processes together. */
static atomic_size_t reserved_descriptors;

static struct perf_event_attr dummy_attr(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_RECORD_SAMPLE_TYPE,
		.sample_regs_user = arch_perf_register_mask(),
		.sample_id_all = 1,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.exclude_callchain_kernel = 1,
		.exclude_callchain_user = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static struct perf_event_attr make_attr(const struct perf_event_spec *spec, const struct perf_scope *scope)
{
	struct perf_event_attr attr = dummy_attr();
	bool is_of_threads = scope->kind == PERF_SCOPE_THREADS;
	attr.inherit = is_of_threads && scope->inherit;
	attr.inherit_thread = attr.inherit && scope->threads_only;
	attr.freq = spec->hz != 0;
	attr.sample_period = spec->hz ?: spec->period;
	attr.sample_type |= spec->page_size ? PERF_SAMPLE_DATA_PAGE_SIZE : 0;
	attr.sample_type |= spec->cgroup_id ? PERF_SAMPLE_CGROUP : 0;
	attr.sample_stack_user = MIN(spec->stack_bytes, PERF_MAX_STACK_BYTES);
	attr.exclude_kernel = !spec->includes_kernel;
	attr.exclude_callchain_kernel = !spec->kernel_chain;
	switch (spec->source) {
	case PERF_SOURCE_TASKS:
		attr.config = attr.inherit ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_DUMMY;
		attr.inherit_stat = attr.inherit && !spec->omits_cpu_times;
		attr.task = attr.comm = attr.comm_exec = 1;
		attr.mmap = attr.mmap2 = !spec->omits_mappings;
		break;
	case PERF_SOURCE_CLOCK:
		attr.config = is_of_threads ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_CPU_CLOCK;
		attr.exclude_idle = !is_of_threads;
		break;
	case PERF_SOURCE_PAGE_FAULTS:
		attr.config = PERF_COUNT_SW_PAGE_FAULTS;
		break;
	case PERF_SOURCE_TRACEPOINT:
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = spec->tracepoint_id;
		break;
	}
	return attr;
}

static int open_event(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static struct error *explain_failure(int number)
{
	if (number == ENOSYS)
		return error_new(ERROR_DENIED, "perf events are not available: the kernel or a sandbox lacks them");
	if (number != EACCES && number != EPERM)
		return error_from_errno(number, "open a perf event");
	g_autofree char *level = NULL;
	if (number == EACCES && g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &level, NULL, NULL))
		return error_new(ERROR_DENIED, "perf events are not permitted (kernel.perf_event_paranoid is %s)",
				 g_strchomp(level));
	return error_new(ERROR_DENIED, "perf events are not permitted by a seccomp filter or a security module");
}

struct error *perf_events_check(bool includes_kernel)
{
	TRY(kernel_bugs_check_perf_events());
	struct perf_event_attr attr = dummy_attr();
	attr.exclude_kernel = !includes_kernel;
	/* The kernel checks permissions first. It then refuses this before it sets anything up, which can take 20 ms.
	 */
	attr.freq = 1;
	attr.sample_freq = UINT64_MAX;
	CLEANUP(fd_close) int fd = open_event(&attr, 0, -1, 0);
	return fd >= 0 || errno == EINVAL ? NULL : explain_failure(errno);
}

int perf_events_open_ring_owner(int cpu, uint32_t wakeup_bytes)
{
	struct perf_event_attr attr = dummy_attr();
	attr.watermark = 1;
	attr.wakeup_watermark = wakeup_bytes;
	/* The main thread lasts as long as the daemon does. */
	return open_event(&attr, getpid(), cpu, 0);
}

/*
 * If a child inherits all events of its parent, the kernel may swap the two sets at a context switch. The parent's
 * would then end with the child, and its period could no longer be changed. An event that is not inherited prevents it.
 */
static void open_anchor(struct perf_events *events, pid_t tid)
{
	struct perf_event_attr attr = dummy_attr();
	int fd = open_event(&attr, tid, -1, 0);
	if (fd >= 0)
		g_array_append_val(events->anchors, fd);
}

static struct error *open_on_each_cpu(struct perf_events *events, const struct perf_event_attr *attr,
				      const char *filter, pid_t pid, unsigned long flags)
{
	for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++) {
		struct perf_descriptor descriptor = {open_event(attr, pid, cpu, flags), cpu};
		if (descriptor.fd < 0 && (errno == ESRCH || errno == ENODEV))
			continue; /* The thread has ended, or the CPU is offline. */
		if (descriptor.fd < 0)
			return explain_failure(errno);
		g_array_append_val(events->descriptors, descriptor);
		uint64_t id;
		if (ioctl(descriptor.fd, PERF_EVENT_IOC_ID, &id) ||
		    (filter && ioctl(descriptor.fd, PERF_EVENT_IOC_SET_FILTER, filter)))
			return error_from_errno(errno, "set up a perf event");
		g_hash_table_add(events->ids, GSIZE_TO_POINTER(id));
	}
	return NULL;
}

static struct error *open_on_threads(struct perf_events *events, const struct perf_event_attr *attr, const char *filter,
				     const struct perf_scope *scope)
{
	size_t most = MIN(PERF_MAX_DESCRIPTORS, (size_t)sysconf(_SC_OPEN_MAX) / 8);
	if (scope->tid_count * get_nprocs_conf() > most)
		return error_new(ERROR_FULL, "perf events for %zu threads on %d CPUs would take over %zu descriptors",
				 scope->tid_count, get_nprocs_conf(), most);
	bool needs_anchor = attr->inherit && attr->task;
	events->reserved = scope->tid_count * (get_nprocs_conf() + needs_anchor);
	size_t most_in_all = (size_t)sysconf(_SC_OPEN_MAX) / 2;
	if (atomic_fetch_add(&reserved_descriptors, events->reserved) + events->reserved > most_in_all)
		return error_new(ERROR_FULL, "perf events would take over %zu descriptors, half of profd's limit",
				 most_in_all);
	for (size_t i = 0; i < scope->tid_count; i++) {
		if (needs_anchor)
			open_anchor(events, scope->tids[i]);
		TRY(open_on_each_cpu(events, attr, filter, scope->tids[i], 0));
	}
	return events->descriptors->len ? NULL : error_new(ERROR_GONE, "it has exited");
}

struct error *perf_events_open(const struct perf_event_spec *spec, const struct perf_scope *scope,
			       struct perf_events **ret)
{
	TRY(kernel_bugs_check_perf_events());
	CLEANUP(perf_events_close) struct perf_events *events = g_new(struct perf_events, 1);
	*events = (struct perf_events){spec->source, g_array_new(FALSE, FALSE, sizeof(struct perf_descriptor)),
				       g_array_new(FALSE, FALSE, sizeof(int)), g_hash_table_new(NULL, NULL), 0};
	struct perf_event_attr attr = make_attr(spec, scope);
	if (scope->kind == PERF_SCOPE_THREADS)
		TRY(open_on_threads(events, &attr, spec->filter, scope));
	else if (scope->kind == PERF_SCOPE_CGROUP)
		TRY(open_on_each_cpu(events, &attr, spec->filter, scope->cgroup_fd, PERF_FLAG_PID_CGROUP));
	else
		TRY(open_on_each_cpu(events, &attr, spec->filter, -1, 0));
	*ret = TAKE(events);
	return NULL;
}

static void *close_descriptors(void *context)
{
	g_autofree struct perf_events *events = context;
	FOR_EACH_ELEMENT (const struct perf_descriptor, descriptor, events->descriptors)
		close(descriptor->fd);
	FOR_EACH_ELEMENT (const int, fd, events->anchors)
		close(*fd);
	atomic_fetch_sub(&reserved_descriptors, events->reserved);
	g_array_unref(events->descriptors);
	g_array_unref(events->anchors);
	g_hash_table_unref(events->ids);
	return NULL;
}

/* Closing a tracepoint waits for the kernel's readers of it, and there can be thousands of descriptors. */
void perf_events_close(struct perf_events *events)
{
	if (!events)
		return;
	perf_events_enable(events, false);
	CLEANUP(error_free) struct error *err = thread_start("profd-close", close_descriptors, events);
	if (err)
		close_descriptors(events);
}

void perf_events_enable(const struct perf_events *events, bool enable)
{
	FOR_EACH_ELEMENT (const struct perf_descriptor, descriptor, events->descriptors)
		ioctl(descriptor->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_events_set_period(const struct perf_events *events, uint64_t period)
{
	FOR_EACH_ELEMENT (const struct perf_descriptor, descriptor, events->descriptors)
		ioctl(descriptor->fd, PERF_EVENT_IOC_PERIOD, &period);
}

bool perf_events_have_id(const struct perf_events *events, uint64_t event_id)
{
	return g_hash_table_contains(events->ids, GSIZE_TO_POINTER(event_id));
}

const GArray *perf_events_descriptors(const struct perf_events *events)
{
	return events->descriptors;
}

enum perf_source perf_events_source(const struct perf_events *events)
{
	return events->source;
}
