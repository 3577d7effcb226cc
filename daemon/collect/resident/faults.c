/* Samples the page faults of one process through a perf ring. */
#include "daemon/collect/resident/faults.h"

#include "daemon/job/job.h"
#include "daemon/perf/capture.h"

/* For each busy CPU. Where faults are rarer than this, the kernel samples every one, which huge pages need. */
#define SAMPLES_PER_S 1000
#define STACK_BYTES (16 * 1024)
#define RING_BYTES (4UL << 20)
#define MAX_UNWINDING 2048

/*
 * Merely counting a fault adds a few percent to it. So while a process keeps faulting faster than this, the events are
 * on for only one stretch between polls in every few, drawn at random.
 */
#define STORM_FAULTS_PER_S 100000
#define STORM_AFTER_NS NS_PER_S
#define STORM_STRETCHES 4
#define MIN_STRETCH_NS (50 * NS_PER_MS)
/* Switching an event can interrupt the CPU that its thread runs on, so with many it costs more than it saves. */
#define MAX_SWITCHED_EVENTS 512

/*
 * After a burst the kernel keeps the long period until that many faults have passed, which with huge pages is hundreds
 * of megabytes. Only new events start from 1 again, so they are opened anew once the process has calmed down.
 */
#define MAX_IDLE_PERIOD 8
#define SPACING_PER_OPENING_COST 1000

/* All processes share one stream, since each has rings of locked memory on every CPU. */
static struct {
	struct perf_stream *stream;
	GHashTable *samplers; /* From a pid to the GSList of its samplers. At an exec there are briefly two. */
} shared;

/* The job that opens the events. It can outlast its sampler. */
struct opening {
	struct fault_sampler *sampler; /* NULL once that has been freed. */
	struct target *target;
	struct perf_events *tasks, *faults; /* Only the first opening has tasks. */
	bool sees_kernel, is_recent_kernel;
	int64_t cost_ns;
};

struct fault_sampler {
	const struct collector_env *env;
	struct fault_calls calls;
	struct opening *opening;
	char *failure;
	struct perf_events *tasks, *faults;
	bool sees_kernel, is_recent_kernel;
	uint64_t longest_period; /* Since the events were opened. */
	int64_t next_opening_ns;
	struct perf_tracker *tracker;
	GQueue unwinding; /* Of struct pending_fault, oldest first. */

	uint64_t stretch_faults;
	int64_t stretch_began_ns, calm_ns; /* The second is the last time that there was no storm. */
	bool is_off, is_in_storm;
	unsigned stretch, chosen_stretch; /* Below STORM_STRETCHES. */
};

struct pending_fault {
	GList link;
	struct fault_sampler *sampler;
	struct perf_capture *capture;
	struct sampled_fault fault;
};

static void pending_fault_free(struct pending_fault *pending)
{
	g_queue_unlink(&pending->sampler->unwinding, &pending->link);
	perf_capture_free(pending->capture);
	g_free(pending);
}

static void on_unwound(void *context, UNUSED struct perf_capture *capture, struct stack_trace *trace,
		       UNUSED const struct address_space *space)
{
	struct pending_fault *pending = context;
	const struct fault_calls *calls = &pending->sampler->calls;
	struct sampled_fault fault = pending->fault;
	pending_fault_free(pending);
	calls->sampled(calls->context, &fault, trace);
}

static void take_sample(struct fault_sampler *sampler, const struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	sampler->stretch_faults += sample->period;
	sampler->longest_period = MAX(sampler->longest_period, sample->period);
	if (sampler->unwinding.length >= MAX_UNWINDING ||
	    (!sample->is_in_kernel && sampler->calls.is_covered(sampler->calls.context, record->tid)))
		return;
	struct perf_capture *capture = perf_capture_new(sampler->tracker, record);
	if (!capture)
		return;
	struct pending_fault *pending = g_new(struct pending_fault, 1);
	*pending = (struct pending_fault){
		.link.data = pending,
		.sampler = sampler,
		.capture = capture,
		.fault = {record->tid, record->time_ns, sample->remote_addr,
			  sample->period * (sampler->is_in_storm ? STORM_STRETCHES : 1),
			  sampler->is_recent_kernel && !sample->page_size},
	};
	g_queue_push_tail_link(&sampler->unwinding, &pending->link);
	perf_capture_unwind(capture, on_unwound, pending);
}

static void give_record(const GSList *samplers, const struct perf_record *record)
{
	for (; samplers; samplers = samplers->next) {
		struct fault_sampler *sampler = samplers->data;
		bool is_sample = record->kind == PERF_KIND_SAMPLE;
		if (is_sample && !perf_events_have_id(sampler->faults, record->event_id))
			continue;
		perf_tracker_note(sampler->tracker, record);
		if (is_sample)
			take_sample(sampler, record);
	}
}

static void on_record(UNUSED void *context, const struct perf_record *record)
{
	if (record->kind != PERF_KIND_LOST) {
		give_record(g_hash_table_lookup(shared.samplers, GINT_TO_POINTER(record->pid)), record);
		return;
	}
	FOR_EACH_VALUE (const GSList, samplers, shared.samplers)
		give_record(samplers, record);
}

static void close_stream_if_unused(void)
{
	if (g_hash_table_size(shared.samplers))
		return;
	g_clear_pointer(&shared.stream, perf_stream_free);
	g_clear_pointer(&shared.samplers, g_hash_table_unref);
}

static struct error *join_stream(struct fault_sampler *sampler)
{
	const struct collector_env *env = sampler->env;
	if (!shared.stream) {
		struct perf_stream_setup setup = {.event = env->event, .ring_bytes = RING_BYTES, .record = on_record};
		TRY(perf_stream_new(&setup, &shared.stream));
		shared.samplers = g_hash_table_new(NULL, NULL);
	}
	struct error *err = perf_stream_connect(shared.stream, sampler->tasks)
				    ?: perf_stream_connect(shared.stream, sampler->faults);
	if (err) {
		close_stream_if_unused();
		return err;
	}
	struct perf_tracker_setup setup = env->perf;
	setup.stream = shared.stream;
	sampler->tracker = perf_tracker_new(&setup);
	void *pid = GINT_TO_POINTER(target_pid(env->target));
	g_hash_table_insert(shared.samplers, pid, g_slist_prepend(g_hash_table_lookup(shared.samplers, pid), sampler));
	perf_events_enable(sampler->tasks, true);
	perf_tracker_prepare(sampler->tracker, target_pid(env->target));
	perf_events_enable(sampler->faults, true);
	return NULL;
}

static void leave_stream(struct fault_sampler *sampler)
{
	void *pid = GINT_TO_POINTER(target_pid(sampler->env->target));
	GSList *rest = g_slist_remove(g_hash_table_lookup(shared.samplers, pid), sampler);
	if (rest)
		g_hash_table_insert(shared.samplers, pid, rest);
	else
		g_hash_table_remove(shared.samplers, pid);
	perf_tracker_free(sampler->tracker);
	close_stream_if_unused();
}

static struct error *open_events(struct opening *opening, bool with_tasks)
{
	g_autoptr(GArray) tids = proc_list_threads(target_proc_fd(opening->target));
	struct perf_scope scope = {.kind = PERF_SCOPE_THREADS,
				   .tids = (const pid_t *)tids->data,
				   .tid_count = tids->len,
				   .inherit = true,
				   .threads_only = opening->is_recent_kernel};
	struct perf_event_spec faults = {.source = PERF_SOURCE_PAGE_FAULTS,
					 .hz = SAMPLES_PER_S,
					 .includes_kernel = opening->sees_kernel,
					 .page_size = opening->is_recent_kernel,
					 .stack_bytes = STACK_BYTES};
	CLEANUP(perf_events_close) struct perf_events *tasks = NULL;
	if (with_tasks)
		TRY(perf_events_open(&(struct perf_event_spec){.source = PERF_SOURCE_TASKS, .omits_cpu_times = true},
				     &scope, &tasks));
	TRY(perf_events_open(&faults, &scope, &opening->faults));
	opening->tasks = TAKE(tasks);
	return NULL;
}

static struct error *run_opening(UNUSED struct job *job, void *context)
{
	struct opening *opening = context;
	CLEANUP(error_free) struct error *no_kernel = perf_events_check(true);
	opening->sees_kernel = !no_kernel;
	opening->is_recent_kernel = true;
	CLEANUP(error_free) struct error *err = open_events(opening, true);
	/* Before Linux 5.13, children inherit the events too. Their samples are ignored. */
	opening->is_recent_kernel = !err;
	if (err)
		TRY(open_events(opening, true));
	return target_verify(opening->target);
}

static struct error *run_reopening(UNUSED struct job *job, void *context)
{
	struct opening *opening = context;
	int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct error *err = open_events(opening, false);
	opening->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	return err ?: target_verify(opening->target);
}

static void opening_free(struct opening *opening)
{
	if (opening->sampler)
		opening->sampler->opening = NULL;
	perf_events_close(opening->tasks);
	perf_events_close(opening->faults);
	target_unref(opening->target);
	g_free(opening);
}

static void on_opened(void *context, struct error *failure)
{
	struct opening *opening = context;
	CLEANUP(error_free) struct error *err = failure;
	struct fault_sampler *sampler = opening->sampler;
	if (sampler) {
		sampler->tasks = TAKE(opening->tasks);
		sampler->faults = TAKE(opening->faults);
		sampler->sees_kernel = opening->sees_kernel;
		sampler->is_recent_kernel = opening->is_recent_kernel;
	}
	opening_free(opening);
	if (!sampler)
		return;
	sampler->stretch_began_ns = sampler->calm_ns = clock_monotonic_ns();
	if (err || (err = join_stream(sampler))) {
		sampler->failure = g_strdup(error_message(err));
		g_clear_pointer(&sampler->tasks, perf_events_close);
		g_clear_pointer(&sampler->faults, perf_events_close);
	}
	sampler->calls.started(sampler->calls.context);
}

/* On failure, the old events go on. */
static void on_reopened(void *context, struct error *failure)
{
	struct opening *opening = context;
	struct fault_sampler *sampler = opening->sampler;
	CLEANUP(error_free)
	struct error *err = failure || !sampler ? failure : perf_stream_connect(shared.stream, opening->faults);
	if (sampler) {
		sampler->next_opening_ns = clock_monotonic_ns() + opening->cost_ns * SPACING_PER_OPENING_COST;
		fault_sampler_read(sampler);
		sampler->longest_period = 0;
	}
	if (sampler && !err) {
		perf_events_enable(opening->faults, !sampler->is_off);
		perf_events_close(sampler->faults);
		sampler->faults = TAKE(opening->faults);
	}
	opening_free(opening);
}

static void start_opening(struct fault_sampler *sampler, const struct job_calls *calls)
{
	sampler->opening = g_new(struct opening, 1);
	*sampler->opening = (struct opening){.sampler = sampler,
					     .target = target_ref(sampler->env->target),
					     .sees_kernel = sampler->sees_kernel,
					     .is_recent_kernel = sampler->is_recent_kernel};
	job_start(sampler->env->event, calls, sampler->opening);
}

struct fault_sampler *fault_sampler_new(const struct collector_env *env, const struct fault_calls *calls)
{
	static const struct job_calls opening = {.run = run_opening, .done = on_opened, .shares_thread = true};
	struct fault_sampler *sampler = g_new(struct fault_sampler, 1);
	*sampler = (struct fault_sampler){.env = env, .calls = *calls};
	if (env->options->sampler == RECORD_SAMPLER_AGENT)
		sampler->failure = g_strdup("--sampler agent rules out perf rings");
	else
		start_opening(sampler, &opening);
	return sampler;
}

void fault_sampler_free(struct fault_sampler *sampler)
{
	if (sampler->opening)
		sampler->opening->sampler = NULL;
	while (sampler->unwinding.head)
		pending_fault_free(sampler->unwinding.head->data);
	perf_events_close(sampler->tasks);
	perf_events_close(sampler->faults);
	if (sampler->tracker)
		leave_stream(sampler);
	g_free(sampler->failure);
	g_free(sampler);
}

bool fault_sampler_is_starting(const struct fault_sampler *sampler)
{
	return sampler->opening && !sampler->tracker;
}

const char *fault_sampler_failure(const struct fault_sampler *sampler)
{
	return sampler->failure;
}

bool fault_sampler_sees_kernel(const struct fault_sampler *sampler)
{
	return sampler->sees_kernel;
}

void fault_sampler_read(struct fault_sampler *sampler)
{
	if (sampler->tracker)
		perf_stream_read(shared.stream);
}

/* Only a stretch in which the events were on says how fast the process faults. */
static void judge_stretch(struct fault_sampler *sampler, int64_t now_ns)
{
	double rate = (double)sampler->stretch_faults * NS_PER_S / (double)(now_ns - sampler->stretch_began_ns);
	if (rate < STORM_FAULTS_PER_S)
		sampler->calm_ns = now_ns;
	sampler->is_in_storm = now_ns > sampler->calm_ns + STORM_AFTER_NS &&
			       perf_events_descriptors(sampler->faults)->len <= MAX_SWITCHED_EVENTS;
}

void fault_sampler_poll(struct fault_sampler *sampler, int64_t now_ns)
{
	static const struct job_calls reopening = {.run = run_reopening, .done = on_reopened, .shares_thread = true};
	fault_sampler_read(sampler);
	if (!sampler->tracker || now_ns < sampler->stretch_began_ns + MIN_STRETCH_NS)
		return;
	if (!sampler->is_off)
		judge_stretch(sampler, now_ns);
	if (!sampler->is_off && !sampler->stretch_faults && sampler->longest_period > MAX_IDLE_PERIOD &&
	    !sampler->opening && now_ns >= sampler->next_opening_ns)
		start_opening(sampler, &reopening);
	sampler->stretch_faults = 0;
	sampler->stretch_began_ns = now_ns;
	sampler->stretch = (sampler->stretch + 1) % STORM_STRETCHES;
	if (!sampler->stretch)
		sampler->chosen_stretch = g_random_int_range(0, STORM_STRETCHES);
	bool is_off = sampler->is_in_storm && sampler->stretch != sampler->chosen_stretch;
	if (is_off != sampler->is_off)
		perf_events_enable(sampler->faults, !is_off);
	sampler->is_off = is_off;
}

bool fault_sampler_has_passed(const struct fault_sampler *sampler, int64_t time_ns)
{
	const GList *oldest = sampler->unwinding.head;
	return !oldest || ((const struct pending_fault *)oldest->data)->fault.time_ns > time_ns;
}
