/* Hears from the kernel of every new thread, child and program of the machine. */
#include "daemon/recording/task_watch.h"

#include "common/clock.h"
#include "daemon/job/job.h"
#include "daemon/perf/stream.h"
#include "daemon/target/cgroup.h"

/* On a machine that starts processes all the time, the records are read on this grid and wake nobody. */
#define READ_INTERVAL_NS (100 * NS_PER_MS)
/*
 * A ring that can wake the daemon costs the writer of each record an interrupt. That is allowed for 100 records a
 * second, and for a burst of 2,000, such as a shell script makes. Past that, the ring wakes nobody until the allowance
 * is whole again.
 */
#define WAKING_RECORD_NS (10 * NS_PER_MS)
#define ALLOWANCE_NS (2000 * WAKING_RECORD_NS)

struct task_watch {
	sd_event *event;
	void (*changed)(void *context, pid_t pid);
	void *context;
	pid_t own_pid;
	bool has_machine;
	char *cgroup;
	unsigned holds;
	struct watch_opening *opening;
	struct perf_events *events;
	struct perf_stream *stream;
	sd_event_source *timer;
	bool has_new_records;
	int64_t repaid_ns; /* When the allowance for waking records will be whole again. */
	bool is_crowded; /* It has been used up, and is not whole yet. */
	bool can_wake; /* The rings that are open. */
};

/* Outlives the watch if that is closed while it runs. */
struct watch_opening {
	struct task_watch *watch;
	char *directory; /* Of the cgroup, or NULL. */
	struct perf_events *events;
};

static void on_record(void *context, const struct perf_record *record)
{
	struct task_watch *watch = context;
	watch->has_new_records = true;
	/* Opening the events anew has every process examined, in jobs whose threads would make a crowd again. */
	if (record->kind != PERF_KIND_LOST && record->pid == watch->own_pid)
		return;
	int64_t used_ns = MAX(watch->repaid_ns - record->time_ns, 0) + WAKING_RECORD_NS;
	watch->is_crowded |= used_ns > ALLOWANCE_NS;
	watch->repaid_ns = record->time_ns + MIN(used_ns, ALLOWANCE_NS);
	if (record->kind == PERF_KIND_LOST)
		watch->changed(watch->context, 0);
	pid_t pid = record->kind == PERF_KIND_FORK ? record->parent.pid : record->pid;
	if (record->kind != PERF_KIND_EXIT && pid > 0)
		watch->changed(watch->context, pid);
}

static void on_read(void *context)
{
	struct task_watch *watch = context;
	watch->has_new_records |= !watch->can_wake;
	perf_stream_wake_for_tasks(watch->stream, !watch->has_new_records || !watch->can_wake);
	sd_event_source_set_time(watch->timer,
				 clock_next_multiple_ns(clock_monotonic_ns(), READ_INTERVAL_NS) / NS_PER_US);
	sd_event_source_set_enabled(watch->timer, watch->has_new_records ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
	watch->has_new_records = false;
}

static void open_events(struct task_watch *watch);

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
	struct task_watch *watch = context;
	perf_stream_read(watch->stream);
	on_read(watch);
	watch->is_crowded &= clock_monotonic_ns() < watch->repaid_ns;
	if (watch->can_wake == watch->is_crowded)
		open_events(watch);
	return 0;
}

static void close_events(struct task_watch *watch)
{
	if (watch->opening)
		TAKE(watch->opening)->watch = NULL;
	g_clear_pointer(&watch->events, perf_events_close);
	g_clear_pointer(&watch->stream, perf_stream_free);
	sd_event_source_set_enabled(watch->timer, SD_EVENT_OFF);
}

static struct error *run_opening(UNUSED struct job *job, void *context)
{
	struct watch_opening *opening = context;
	CLEANUP(fd_close) int fd = opening->directory ? open(opening->directory, O_RDONLY | O_CLOEXEC) : -1;
	if (opening->directory && fd < 0)
		return error_from_errno(errno, "open %s", opening->directory);
	struct perf_event_spec spec = {.source = PERF_SOURCE_TASKS, .omits_mappings = true};
	struct perf_scope scope = {.kind = opening->directory ? PERF_SCOPE_CGROUP : PERF_SCOPE_HOST, .cgroup_fd = fd};
	return perf_events_open(&spec, &scope, &opening->events);
}

static struct error *start(struct task_watch *watch)
{
	struct perf_stream_setup setup = {.event = watch->event,
					  .wakes_for_each_task_record = watch->can_wake,
					  .record = on_record,
					  .has_read = on_read,
					  .context = watch};
	TRY(perf_stream_new(&setup, &watch->stream));
	TRY(perf_stream_connect(watch->stream, watch->events));
	perf_events_enable(watch->events, true);
	on_read(watch);
	return NULL;
}

/* A failure costs only the polls that the events would have saved. */
static void on_opened(void *context, struct error *failure)
{
	g_autofree struct watch_opening *opening = context;
	struct task_watch *watch = opening->watch;
	CLEANUP(error_free) struct error *err = failure;
	g_free(opening->directory);
	if (!watch) {
		perf_events_close(opening->events);
		return;
	}
	watch->opening = NULL;
	watch->events = opening->events;
	if (err || (err = start(watch)))
		close_events(watch);
	else /* Nothing was heard until now. */
		watch->changed(watch->context, 0);
}

static void open_events(struct task_watch *watch)
{
	static const struct job_calls calls = {.run = run_opening, .done = on_opened, .shares_thread = true};
	close_events(watch);
	watch->can_wake = !watch->is_crowded;
	watch->opening = g_new(struct watch_opening, 1);
	*watch->opening = (struct watch_opening){
		.watch = watch, .directory = watch->cgroup ? cgroup_perf_directory(watch->cgroup) : NULL};
	job_start(watch->event, &calls, watch->opening);
}

static bool is_in_machine(const struct task_watch *watch, int proc_fd)
{
	if (!watch->cgroup || !strcmp(watch->cgroup, "/"))
		return true;
	g_autofree char *own = cgroup_of_process(proc_fd);
	size_t length = strlen(watch->cgroup);
	return own && !strncmp(own, watch->cgroup, length) && (!own[length] || own[length] == '/');
}

bool task_watch_hold(struct task_watch *watch, int proc_fd)
{
	if (!watch->has_machine || !is_in_machine(watch, proc_fd))
		return false;
	if (!watch->holds++)
		open_events(watch);
	return true;
}

void task_watch_release(struct task_watch *watch)
{
	if (!--watch->holds)
		close_events(watch);
}

bool task_watch_is_open(const struct task_watch *watch)
{
	return watch->stream;
}

void task_watch_set_machine(struct task_watch *watch, const char *cgroup)
{
	/* The processes that hold the events were checked against the earlier cgroup. */
	if (watch->has_machine && g_strcmp0(cgroup, watch->cgroup))
		close_events(watch);
	watch->has_machine = true;
	g_free(watch->cgroup);
	watch->cgroup = g_strdup(cgroup);
}

struct task_watch *task_watch_new(sd_event *event, void (*changed)(void *, pid_t), void *context)
{
	struct task_watch *watch = g_new(struct task_watch, 1);
	*watch = (struct task_watch){.event = event, .changed = changed, .context = context, .own_pid = getpid()};
	if (sd_event_add_time(event, &watch->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, watch) < 0)
		g_error("no memory for an event source");
	return watch;
}

void task_watch_free(struct task_watch *watch)
{
	close_events(watch);
	sd_event_source_disable_unref(watch->timer);
	g_free(watch->cgroup);
	g_free(watch);
}
