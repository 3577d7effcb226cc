/* Stores the samples that a perf ring takes of a recording's process, and of its descendants that have no recording. */
#include <math.h>

#include "daemon/collect/ring/reservoir.h"
#include "daemon/collect/ring/sampler.h"
#include "daemon/collect/sink.h"
#include "daemon/notes/unattributed.h"
#include "daemon/script/scripts.h"

/* The ring is asked for when the time that no sample covers grows by this much, and by a twentieth of the whole. */
#define UNCOVERED_STEP_NS (20 * NS_PER_MS)
#define UNCOVERED_SHARE 20
#define MAX_STEP_DOUBLINGS 5
/* Past this many samples that wait to be unwound, further ones add their weight to the next. */
#define MAX_PENDING 512

struct ring_collector {
	const struct collector_env *env;
	struct ring_receiver receiver;
	bool is_connected;
	int64_t period_ns;
	struct reservoir own, descendants;
	int64_t unsampled_descendants_ns;
	struct shortfall shortfall, descendants_shortfall;
	GQueue pending; /* Of struct pending_sample, oldest first. */
	uint64_t stored_count;
	int64_t refreshed_ns; /* When the names of generated code were last read. */
	size_t region_count; /* Of the address space of its latest sample. */
	uint64_t lost_before, lost; /* The ring's count of lost samples at the last poll, and this recording's part. */
	int64_t uncovered_mark_ns, cpu_mark_ns;
	unsigned fruitless_requests; /* For the ring, since it last had a sample of this process. */
};

struct pending_sample {
	struct ring_collector *ring;
	GList link;
	struct reservoir sample;
	int64_t queued_ns;
	struct stack_trace *trace; /* Once it has been unwound. */
};

static void pending_sample_free(struct pending_sample *pending)
{
	g_queue_unlink(&pending->ring->pending, &pending->link);
	perf_capture_free(pending->sample.capture);
	stack_trace_unref(pending->trace);
	g_free(pending);
}

/* An agent's records would set this off. */
static void refresh_jit_names(struct ring_collector *ring, int64_t time_ns)
{
	if (time_ns < ring->refreshed_ns)
		return;
	ring->refreshed_ns = clock_monotonic_ns();
	ingest_refresh_jit_names(ring->env->ingest);
}

static void store(struct pending_sample *pending)
{
	struct ring_collector *ring = pending->ring;
	struct sink *sink = ring->env->sink;
	const struct perf_capture *capture = pending->sample.capture;
	int64_t count = MAX(llround((double)pending->sample.weight_ns / (double)ring->period_ns), 1);
	struct batch_sample row = {
		.time_ns = coverage_unix_ns(sink->coverage, MAX(capture->time_ns, ring->env->began_ns)),
		.tid = capture->tid,
		.thread = capture->thread,
		.kind = sink_tick_kind(sink),
		.count = count,
		.weight = pending->sample.weight_ns,
	};
	row.time_ns = MIN(row.time_ns, sink_now_ns(sink));
	if (coverage_includes(sink->coverage, capture->time_ns, capture->time_ns)) {
		ring->stored_count++;
		sink->row.samples += count;
		sink->row.incomplete += pending->trace->complete ? 0 : count;
		/* A recording names the generated code of its own process. */
		if (capture->image->pid == target_pid(ring->env->target)) {
			refresh_jit_names(ring, capture->time_ns);
			sink_add_sample(sink, row, pending->trace);
			struct running_stack running = {row.tid, row.thread, capture->time_ns, pending->trace, NULL};
			COLLECTORS_CALL(sink->collectors, running_stack, &running);
		} else {
			row.stack = perf_image_store(capture->image, pending->trace);
			sink_add_stored_sample(sink, row);
		}
	}
	pending_sample_free(pending);
}

static void on_unwound(void *context, struct perf_capture *capture, struct stack_trace *trace,
		       const struct address_space *space)
{
	struct pending_sample *pending = context;
	const struct collector_env *env = pending->ring->env;
	pending->trace = stack_trace_ref(trace);
	/* The recording finds runtimes and jitdump files in its own readings of the maps, which no agent asks for. */
	if (env->ring_takes_all && capture->image->pid == target_pid(env->target) &&
	    space->count != pending->ring->region_count) {
		pending->ring->region_count = space->count;
		maps_history_want(env->maps, capture->time_ns);
	}
	/* Before that, the recording has no row. */
	if (env->ingest)
		store(pending);
}

static void store_unwound(struct ring_collector *ring)
{
	for (GList *link = ring->pending.head, *next; link && ring->env->ingest; link = next) {
		next = link->next;
		if (((struct pending_sample *)link->data)->trace)
			store(link->data);
	}
}

static void empty(struct ring_collector *ring, struct reservoir *reservoir)
{
	if (!reservoir->capture)
		return;
	struct pending_sample *pending = g_new(struct pending_sample, 1);
	*pending = (struct pending_sample){.ring = ring,
					   .link.data = pending,
					   .sample = reservoir_take(reservoir),
					   .queued_ns = clock_monotonic_ns()};
	g_queue_push_tail_link(&ring->pending, &pending->link);
	if (pending->sample.capture->image->pid == target_pid(ring->env->target))
		perf_capture_use_scripts(pending->sample.capture, ring->env->scripts);
	perf_capture_unwind(pending->sample.capture, on_unwound, pending);
}

/* Short threads are sampled fast, but stored at the recording's rate. */
static void offer(struct ring_collector *ring, struct reservoir *reservoir, const struct perf_capture *capture,
		  int64_t weight_ns)
{
	reservoir_offer(reservoir, capture, weight_ns);
	if (reservoir->weight_ns >= ring->period_ns && ring->pending.length < MAX_PENDING)
		empty(ring, reservoir);
}

static bool has_other_source(void *context, pid_t tid, int64_t time_ns)
{
	const struct collector_env *env = ((const struct ring_collector *)context)->env;
	return !env->ring_takes_all && threads_had_timer(env->threads, tid, time_ns);
}

static void on_own_sample(void *context, const struct perf_capture *capture, int64_t weight_ns)
{
	struct ring_collector *ring = context;
	ring->env->sink->ring_ns += weight_ns;
	ring->fruitless_requests = 0;
	offer(ring, &ring->own, capture, weight_ns);
}

static void on_descendant_sample(void *context, const struct perf_capture *capture, int64_t weight_ns)
{
	struct ring_collector *ring = context;
	if (capture)
		offer(ring, &ring->descendants, capture, weight_ns);
	else
		ring->unsampled_descendants_ns += weight_ns;
}

static void ask_for_ring_if_needed(struct ring_collector *ring, const struct poll_result *polled)
{
	const struct collector_env *env = ring->env;
	int64_t uncovered_ns = polled->cpu_ns - env->first_cpu_ns - agent_totals(env->memory).ticked_ns -
			       env->sink->ring_ns - env->sink->system_ns;
	/* Each thread that has a timer is part of the way to its next tick. */
	uncovered_ns -= env->sink->timer_count * ring->period_ns;
	int64_t gain_ns = uncovered_ns - ring->uncovered_mark_ns;
	/* On a busy machine ticks come late, which looks the same but gives the ring nothing to sample. */
	int64_t step_ns = UNCOVERED_STEP_NS << ring->fruitless_requests;
	bool is_slow_gain = polled->cpu_ns - ring->cpu_mark_ns > UNCOVERED_SHARE * step_ns;
	if (gain_ns < step_ns && !is_slow_gain)
		return;
	if (gain_ns >= step_ns && gain_ns * UNCOVERED_SHARE >= polled->cpu_ns - ring->cpu_mark_ns) {
		ring_process_need(env->ring, RING_NEED_SAMPLES);
		ring->fruitless_requests = MIN(ring->fruitless_requests + 1, MAX_STEP_DOUBLINGS);
	}
	ring->uncovered_mark_ns = MAX(uncovered_ns, ring->uncovered_mark_ns - UNCOVERED_STEP_NS / 4);
	ring->cpu_mark_ns = polled->cpu_ns;
}

static void observe_ring(struct ring_collector *ring)
{
	struct sink *sink = ring->env->sink;
	struct ring_status status = ring_process_status(ring->env->ring);
	const struct error *failure = ring_process_failure(ring->env->ring);
	ring->lost += status.is_sampling ? status.lost_samples - ring->lost_before : 0;
	ring->lost_before = status.lost_samples;
	sink->ring_is_sampling = status.is_sampling;
	if (failure && error_kind(failure) != ERROR_GONE)
		g_snprintf(sink->ring_shortcoming, sizeof(sink->ring_shortcoming),
			   "a perf ring would sample that, but %s", error_message(failure));
	else if (status.leaves_out_kernel && status.is_sampling)
		g_strlcpy(sink->ring_shortcoming,
			  "the perf ring may not sample time in the kernel, as kernel.perf_event_paranoid is above 1",
			  sizeof(sink->ring_shortcoming));
}

static void on_poll(void *state, const struct poll_result *polled)
{
	struct ring_collector *ring = state;
	const struct collector_env *env = ring->env;
	const struct error *failure = ring_process_failure(env->ring);
	if (env->ring_takes_all && failure && error_kind(failure) != ERROR_GONE)
		sink_fail(env->sink, error_message(failure));
	else if (!env->ring_takes_all && polled->ran)
		ask_for_ring_if_needed(ring, polled);
	/* Only the agent sees labels, tasks and all script frames. */
	env->sink->has_short_threads = ring_process_has_short_tasks(env->ring) && !env->options->stalls_ns &&
				       !env->options->heap_bytes && env->memory && !agent_sdk_registry(env->memory) &&
				       !scripts_process(env->scripts);
	observe_ring(ring);
	store_unwound(ring);
}

static void store_unattributed(struct ring_collector *ring, bool is_last)
{
	const struct collector_env *env = ring->env;
	struct sink *sink = env->sink;
	int64_t stored_ns = sink_add_shortfall(sink, &ring->descendants_shortfall, ring->unsampled_descendants_ns,
					       is_last, "[children]");
	if (stored_ns)
		unattributed_note(sink->notes, NOTE_RING_CHILDREN, stored_ns, sink->ring_shortcoming,
				  "child processes ran where the perf ring took no sample of them");
	if (!env->ring_takes_all)
		return;
	int64_t missing_ns = env->cpu_ns - env->first_cpu_ns - sink->ring_ns - sink->system_ns;
	/* A running thread is part of the way to its next sample. */
	stored_ns = sink_add_shortfall(sink, &ring->shortfall, missing_ns - (is_last ? 0 : 2 * ring->period_ns),
				       is_last, FUNCTION_UNATTRIBUTED);
	if (stored_ns)
		unattributed_note(sink->notes, NOTE_RING_TIME, stored_ns, sink->ring_shortcoming,
				  "threads ran where the perf ring took no sample, as at their start and their end");
}

static void flush(void *state, enum flush_reason reason, UNUSED int64_t now_ns)
{
	struct ring_collector *ring = state;
	store_unwound(ring);
	if (reason == FLUSH_PERIODIC)
		store_unattributed(ring, false);
	if (reason == FLUSH_PERIODIC || !ring->is_connected)
		return;
	ring_process_flush(ring->env->ring, &ring->receiver);
	empty(ring, &ring->own);
	empty(ring, &ring->descendants);
	if (reason != FLUSH_END)
		return;
	observe_ring(ring);
	ring_process_disconnect(ring->env->ring, &ring->receiver);
	ring->is_connected = false;
}

static bool has_flushed(const void *state, int64_t time_ns)
{
	const GList *oldest = ((const struct ring_collector *)state)->pending.head;
	return !oldest || ((const struct pending_sample *)oldest->data)->queued_ns > time_ns;
}

static bool is_starting(const void *state)
{
	const struct collector_env *env = ((const struct ring_collector *)state)->env;
	return env->ring_takes_all && ring_process_is_opening(env->ring);
}

static enum poll_rate poll_rate(const void *state, UNUSED int64_t now_ns)
{
	return ring_process_has_short_tasks(((const struct ring_collector *)state)->env->ring) ? POLL_NORMAL
											       : POLL_ON_ACTIVITY;
}

static void add_notes(const void *state, struct notes *notes)
{
	const struct ring_collector *ring = state;
	const struct script_process *runtime = scripts_process(ring->env->scripts);
	if (ring->env->ring_takes_all && runtime && runtime->layout.method == SCRIPT_OWN_STACK)
		notes_add(notes, NOTE_RING_NO_SCRIPTS,
			  "a perf ring takes its samples of CPU time, and cannot see Python's frames");
	if (ring->lost)
		notes_add(notes, NOTE_RING_OVERFLOW,
			  "the perf ring stalled, or filled faster than profd read it, and lost at least "
			  "%" G_GUINT64_FORMAT " records",
			  ring->lost);
}

/* The agent's collector gives the figures for a process that it samples. */
static void add_status(const void *state, json_t *status, int64_t now_ns)
{
	const struct ring_collector *ring = state;
	const struct collector_env *env = ring->env;
	bool is_sampling = ring_process_status(env->ring).is_sampling;
	json_object_set_new(status, "sampler",
			    json_string(env->ring_takes_all ? "perf"
					: is_sampling       ? "agent+perf"
							    : "agent"));
	if (!env->ring_takes_all)
		return;
	g_autoptr(GArray) tids = proc_list_threads(target_proc_fd(env->target));
	json_object_update_new(status,
			       json_pack("{si si sI sf sn}", "threads", (int)tids->len, "unsampled_threads", 0,
					 "samples", (json_int_t)ring->stored_count, "rate",
					 (double)ring->stored_count * NS_PER_S / (double)MAX(now_ns - env->began_ns, 1),
					 "cost_percent"));
}

static void *start(const struct collector_env *env, UNUSED int64_t now_ns)
{
	if (!env->ring)
		return NULL;
	struct ring_collector *ring = g_new(struct ring_collector, 1);
	*ring = (struct ring_collector){
		.env = env,
		.receiver = {env->began_ns, has_other_source, on_own_sample, on_descendant_sample, ring},
		.is_connected = true,
		.period_ns = NS_PER_S / env->sink->row.hz,
		.lost_before = ring_process_status(env->ring).lost_samples,
		.cpu_mark_ns = MAX(proc_cpu_ns(target_pid(env->target)), env->cpu_ns),
	};
	env->sink->ring_ns += ring_process_connect(env->ring, &ring->receiver);
	/* What it used before now can no longer be sampled. */
	ring->uncovered_mark_ns = ring->cpu_mark_ns - env->first_cpu_ns - env->sink->ring_ns;
	if (env->ring_takes_all)
		ring_process_need(env->ring, RING_NEED_ALL);
	return ring;
}

static void finish(void *state)
{
	g_autofree struct ring_collector *ring = state;
	store_unattributed(ring, true);
	if (ring->shortfall.stored_ns + ring->descendants_shortfall.stored_ns > ring->env->sink->ring_ns / 20)
		notes_keep_small_amounts(ring->env->sink->notes);
	while (ring->pending.head)
		pending_sample_free(ring->pending.head->data);
}

const struct collector_type ring_collector = {
	.starts_early = true,
	.start = start,
	.poll = on_poll,
	.flush = flush,
	.finish = finish,
	.poll_rate = poll_rate,
	.is_starting = is_starting,
	.has_flushed = has_flushed,
	.add_notes = add_notes,
	.add_status = add_status,
};
