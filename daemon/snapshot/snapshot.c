/* The "stack" request: captures, lays out, unwinds, groups, names and answers, in that order. */
#include "daemon/snapshot/snapshot.h"

#include "common/control.h"
#include "daemon/proc/job.h"
#include "daemon/recording/recorder.h"
#include "daemon/snapshot/capture.h"
#include "daemon/snapshot/naming.h"
#include "daemon/unwind/finish.h"

#define MAX_AT_ONCE 4
#define UNWINDS_AT_ONCE 2
#define POLL_US 2000

struct group {
	const struct captured *first;
	GArray *frames;
	bool complete;
	json_t *threads;
};

struct snapshot {
	struct request *request;
	const struct services *services;
	struct caller caller;
	pid_t pid;
	int proc_fd;

	struct proc_status status;
	struct scan *scan;
	GArray *threads;

	struct jit *jit;
	struct layout *layout;
	sd_event_source *poll;
	GArray *ranges;
	struct unwinder *unwinder; /* Its own, so that recordings' samples do not wait behind a thousand threads. */
	size_t asked, answered;
	GPtrArray *groups;
	GHashTable *groups_by_stack;
	struct naming *naming;
};

struct unwinding {
	struct snapshot *snapshot;
	const struct captured *thread;
};

static unsigned running;

static void free_group(void *data)
{
	struct group *group = data;
	g_array_unref(group->frames);
	json_decref(group->threads);
	g_free(group);
}

static void finish(struct snapshot *snapshot, const struct error *err, json_t *result)
{
	request_finish(snapshot->request, err, result);
	naming_free(snapshot->naming);
	unwinder_free(snapshot->unwinder);
	g_hash_table_unref(snapshot->groups_by_stack);
	g_ptr_array_unref(snapshot->groups);
	g_clear_pointer(&snapshot->ranges, g_array_unref);
	sd_event_source_disable_unref(snapshot->poll);
	layout_unref(snapshot->layout);
	jit_free(snapshot->jit);
	g_clear_pointer(&snapshot->threads, g_array_unref);
	scan_free(snapshot->scan);
	fd_close(snapshot->proc_fd);
	g_free(snapshot);
	running--;
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *left = *(struct group *const *)a, *right = *(struct group *const *)b;
	return (int)json_array_size(left->threads) - (int)json_array_size(right->threads)
		       ?: left->first->tid - right->first->tid;
}

static void on_named(void *context)
{
	struct snapshot *snapshot = context;
	json_t *groups = json_array();
	g_ptr_array_sort(snapshot->groups, compare_groups);
	for (size_t i = 0; i < snapshot->groups->len; i++) {
		const struct group *group = snapshot->groups->pdata[i];
		json_t *frames = json_array();
		for (size_t depth = 0; depth < group->frames->len; depth++)
			naming_append(snapshot->naming, g_array_index(group->frames, uint64_t, depth), frames);
		const char *trouble = group->first->trouble;
		json_array_append_new(groups, json_pack("{sO ss sb so? so}", "threads", group->threads, "state",
							group->first->state, "complete", group->complete, "trouble",
							trouble ? control_text(trouble) : NULL, "frames", frames));
	}
	finish(snapshot, NULL, json_pack("{so}", "groups", groups));
}

static void add_to_group(struct snapshot *snapshot, const struct captured *thread, const uint64_t *frames, size_t count,
			 bool complete)
{
	GString *text = g_string_new(NULL);
	g_string_printf(text, "%s %d %s", thread->state, complete, thread->trouble ?: "");
	g_autoptr(GBytes) key =
		g_string_free_to_bytes(g_string_append_len(text, (const char *)frames, count * sizeof(*frames)));
	struct group *group = g_hash_table_lookup(snapshot->groups_by_stack, key);
	if (!group) {
		group = g_new(struct group, 1);
		*group = (struct group){thread, g_array_new(FALSE, FALSE, sizeof(*frames)), complete, json_array()};
		g_array_append_vals(group->frames, frames, count);
		g_ptr_array_add(snapshot->groups, group);
		g_hash_table_insert(snapshot->groups_by_stack, TAKE(key), group);
		for (size_t i = 0; i < count; i++)
			naming_add(snapshot->naming, frames[i]);
	}
	json_array_append_new(group->threads,
			      json_pack("{si so}", "tid", thread->tid, "name", control_text(thread->name)));
	snapshot->answered++;
}

static void unwind_more(struct snapshot *snapshot);

static void on_unwound(void *context, const uint64_t *frames, UNUSED const uint64_t *sps, size_t count, bool complete)
{
	g_autofree struct unwinding *unwinding = context;
	add_to_group(unwinding->snapshot, unwinding->thread, frames, count, complete);
	unwind_more(unwinding->snapshot);
}

static void unwind_more(struct snapshot *snapshot)
{
	while (snapshot->asked < snapshot->threads->len && snapshot->asked - snapshot->answered < UNWINDS_AT_ONCE) {
		const struct captured *thread = &g_array_index(snapshot->threads, struct captured, snapshot->asked++);
		if (!thread->stack) {
			add_to_group(snapshot, thread, NULL, 0, false);
			continue;
		}
		struct unwind_request request = {.ranges = (const struct unwind_range *)snapshot->ranges->data,
						 .range_count = snapshot->ranges->len,
						 .regs = thread->regs,
						 .pc_is_exact = true,
						 .stack_addr = thread->stack_addr,
						 .stack = g_bytes_get_data(thread->stack, NULL),
						 .stack_size = g_bytes_get_size(thread->stack),
						 .max_frames = FINISH_MAX_FRAMES};
		struct unwinding unwinding = {snapshot, thread};
		unwinder_finish_stack(snapshot->unwinder, &request, on_unwound,
				      g_memdup2(&unwinding, sizeof(unwinding)));
	}
	if (snapshot->answered == snapshot->threads->len)
		naming_start(snapshot->naming, on_named, snapshot);
}

static int on_poll(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
	struct snapshot *snapshot = context;
	if (!layout_complete(snapshot->layout)) {
		sd_event_source_set_time_relative(source, POLL_US);
		return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
	}
	snapshot->ranges = layout_unwind_ranges(snapshot->layout);
	snapshot->unwinder = unwinder_new(snapshot->services->event);
	snapshot->naming =
		naming_new(snapshot->services->event, snapshot->layout, snapshot->scan->root_fd, snapshot->jit);
	unwind_more(snapshot);
	return 0;
}

static void on_captured(void *context, struct error *failure)
{
	struct snapshot *snapshot = context;
	CLEANUP(error_free) struct error *err = failure;
	if (err) {
		finish(snapshot, err, NULL);
		return;
	}
	snapshot->jit = jit_new(snapshot->proc_fd, snapshot->status.ns_pid, snapshot->status.uid);
	for (size_t i = 0; i < snapshot->scan->found->len; i++) {
		struct scanned *found = &g_array_index(snapshot->scan->found, struct scanned, i);
		if (found->kind == SCANNED_JIT_DUMP && found->fd >= 0)
			jit_add_dump(snapshot->jit, TAKE_FD(found->fd));
	}
	snapshot->layout = layout_new(recorder_symbols(snapshot->services->recorder), snapshot->scan, NULL, NULL);
	if (sd_event_add_time_relative(snapshot->services->event, &snapshot->poll, CLOCK_MONOTONIC, 0, 1, on_poll,
				       snapshot) < 0)
		g_error("no memory for an event source");
}

static struct error *capture(UNUSED struct job *job, void *context)
{
	struct snapshot *snapshot = context;
	struct proc_stat stat;
	TRY(proc_stat(snapshot->proc_fd, 0, &stat));
	if (stat.is_kernel_thread)
		return error_new(ERROR_UNSUPPORTED, "it is a kernel thread");
	TRY(access_check(&snapshot->caller, snapshot->proc_fd));
	TRY(proc_status(snapshot->proc_fd, 0, &snapshot->status));
	TRY(capture_threads(snapshot->pid, snapshot->proc_fd, &snapshot->caller, &snapshot->threads));
	TRY(scan_new(snapshot->proc_fd, &snapshot->scan));
	return access_check(&snapshot->caller, snapshot->proc_fd);
}

struct error *answer_stack(struct request *request, const struct services *services)
{
	static const struct job_calls calls = {.run = capture, .done = on_captured};
	if (running == MAX_AT_ONCE)
		return error_new(ERROR_BUSY, "profd is reading the stacks of %d processes already; try again", running);
	pid_t pid;
	int proc_fd;
	TRY(request_pid(request, &pid));
	if (pid == getpid())
		return error_new(ERROR_UNSUPPORTED, "a profd cannot read its own stacks");
	TRY(proc_open(pid, &proc_fd));
	struct snapshot *snapshot = g_new(struct snapshot, 1);
	*snapshot = (struct snapshot){
		.request = request,
		.services = services,
		.caller = *request_caller(request),
		.pid = pid,
		.proc_fd = proc_fd,
		.groups = g_ptr_array_new_with_free_func(free_group),
		.groups_by_stack =
			g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
	};
	running++;
	job_start(services->event, &calls, snapshot);
	return NULL;
}
