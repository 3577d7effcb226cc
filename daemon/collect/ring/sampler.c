/* Opens, tunes and closes the perf events of the processes that need them. */
#include <stdlib.h>

#include "common/log.h"
#include "daemon/collect/ring/private.h"

#define RING_BYTES (4 << 20)
#define READ_INTERVAL_NS (50 * NS_PER_MS)
/* The records of one thread's end, one for each CPU, all come within this time. */
#define ENDING_NS (2 * NS_PER_MS)
/* Until the length of its tasks is known. */
#define FIRST_PERIOD_NS (400 * NS_PER_US)
#define PERIOD_INTERVAL_NS (100 * NS_PER_MS)
/* Events that have been of no use for so long are first turned off, and then closed. */
#define STOP_AFTER_NS (500 * NS_PER_MS)
#define CLOSE_AFTER_NS (10 * NS_PER_S)
#define RETRY_NS (30 * NS_PER_S)
/* Opening the events anew frees long-lived threads of a short period. It is done ever less often. */
#define MAX_SURPLUS_SAMPLES 2000
#define FIRST_RENEWAL_NS NS_PER_S
#define MAX_RENEWAL_DOUBLINGS 6
/* Handing a child over to an agent loses about a period, so it must have used much more than that. */
#define LASTING_CHILD_NS (250 * NS_PER_MS)
/* A child that has stayed this long without running is followed, however little CPU time it has used. */
#define IDLE_CHILD_NS (500 * NS_PER_MS)
#define FORGET_AFTER_NS (10 * NS_PER_S)

static GSList *samplers;

static struct ring_sampler *find_sampler(const struct perf_tracker_setup *services)
{
	for (GSList *item = samplers; item; item = item->next) {
		struct ring_sampler *sampler = item->data;
		if (sampler->services.symbols == services->symbols &&
		    sampler->services.caller.uid == services->caller.uid &&
		    sampler->services.caller.gid == services->caller.gid)
			return g_rc_box_acquire(sampler);
	}
	struct ring_sampler *sampler = g_rc_box_new(struct ring_sampler);
	*sampler = (struct ring_sampler){
		.services = *services,
		.owners = g_ptr_array_new(),
		.processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)ring_accounts_unref),
		.threads = ring_accounts_new_threads(),
	};
	samplers = g_slist_prepend(samplers, sampler);
	return sampler;
}

static void clear_sampler(void *data)
{
	struct ring_sampler *sampler = data;
	samplers = g_slist_remove(samplers, sampler);
	g_ptr_array_unref(sampler->owners);
	g_hash_table_unref(sampler->processes);
	g_hash_table_unref(sampler->threads);
}

void ring_sampler_unref(struct ring_sampler *sampler)
{
	g_rc_box_release_full(sampler, clear_sampler);
}

struct ring_process *ring_sampler_find_owner(const struct ring_sampler *sampler, uint64_t serial)
{
	FOR_EACH_POINTER (struct ring_process, owner, sampler->owners)
		if (owner->own.events->serial == serial)
			return owner;
	return NULL;
}

/* The process whose events it has, which may be itself; or NULL. */
static struct ring_process *source_of(const struct ring_process *process)
{
	return process->own.events ? (struct ring_process *)process
				   : ring_sampler_find_owner(process->sampler, process->source);
}

static void start_sampling(struct ring_process *owner, int64_t now_ns)
{
	owner->own.needed_ns = MAX(owner->own.needed_ns, now_ns);
	if (!owner->own.events->sampling_since_ns)
		owner->setup.wake(owner->setup.context);
	process_events_sample(owner->own.events, true);
}

/* A cgroup's clock also samples processes whose mappings the task records do not cover. */
static bool is_of_stranger(const struct ring_process *owner, const struct perf_record *sample)
{
	const struct ring_process *process =
		g_hash_table_lookup(owner->sampler->processes, GINT_TO_POINTER(sample->pid));
	return owner->own.events->has_cgroup_clock && (!process || process->source != owner->own.events->serial);
}

static void on_record(void *context, const struct perf_record *record)
{
	struct ring_sampler *sampler = context;
	struct ring_process *owner = NULL;
	for (guint i = 0; !owner && i < sampler->owners->len; i++)
		if (process_events_have_id(((struct ring_process *)sampler->owners->pdata[i])->own.events,
					   record->event_id))
			owner = sampler->owners->pdata[i];
	if (record->kind == PERF_KIND_SAMPLE && (!owner || is_of_stranger(owner, record)))
		return;
	perf_tracker_note(sampler->tracker, record);
	ring_accounts_settle(sampler, record->time_ns - ENDING_NS);
	if (record->kind == PERF_KIND_LOST)
		sampler->lost_samples += record->lost.count;
	if (owner && record->kind == PERF_KIND_FORK)
		start_sampling(owner, record->time_ns);
	if (owner)
		ring_accounts_take(owner, record);
}

static void on_early_record(void *context, const struct perf_record *record)
{
	if (record->kind == PERF_KIND_FORK)
		start_sampling(context, record->time_ns);
}

static struct error *await_first_fork(struct ring_process *owner)
{
	struct perf_stream_setup setup = {.event = owner->sampler->services.event,
					  .wakes_for_each_task_record = true,
					  .record = on_early_record,
					  .context = owner};
	TRY(perf_stream_new(&setup, &owner->own.first_fork));
	TRY(perf_stream_connect(owner->own.first_fork, owner->own.events->first_fork));
	perf_events_enable(owner->own.events->first_fork, true);
	return NULL;
}

static void reconnect(void *context)
{
	const struct ring_sampler *sampler = context;
	FOR_EACH_POINTER (const struct ring_process, owner, sampler->owners)
		log_error(LOG_WARNING, perf_stream_connect(sampler->stream, owner->own.events->tasks));
}

static struct error *open_stream(struct ring_sampler *sampler)
{
	if (sampler->stream)
		return NULL;
	struct perf_stream_setup setup = {.event = sampler->services.event,
					  .ring_bytes = RING_BYTES,
					  .record = on_record,
					  .reconnect = reconnect,
					  .context = sampler};
	TRY(perf_stream_new(&setup, &sampler->stream));
	sampler->services.stream = sampler->stream;
	sampler->tracker = perf_tracker_new(&sampler->services);
	return NULL;
}

static void close_stream_if_unused(struct ring_sampler *sampler)
{
	if (sampler->owners->len)
		return;
	ring_accounts_settle(sampler, INT64_MAX);
	ring_accounts_sweep(sampler, INT64_MAX);
	g_clear_pointer(&sampler->tracker, perf_tracker_free);
	g_clear_pointer(&sampler->stream, perf_stream_free);
}

void ring_process_catch_up(struct ring_process *process)
{
	struct ring_sampler *sampler = process->sampler;
	if (!sampler->stream)
		return;
	perf_stream_read(sampler->stream);
	ring_accounts_settle(sampler, clock_monotonic_ns());
}

static void close_events(struct ring_process *process)
{
	struct ring_sampler *sampler = process->sampler;
	if (!process->own.events)
		return;
	ring_process_catch_up(process);
	g_ptr_array_remove_fast(sampler->owners, process);
	g_clear_pointer(&process->own.events, process_events_close);
	g_clear_pointer(&process->own.first_fork, perf_stream_free);
	g_clear_pointer(&process->own.starter_tids, g_hash_table_unref);
	g_clear_pointer(&process->own.unneeded_tids, g_hash_table_unref);
	/* Without further records, the tracker's maps of it would go stale. */
	perf_tracker_forget(sampler->tracker, process->pid);
	FOR_EACH_VALUE (const struct ring_process, other, sampler->processes)
		if (other->source && !source_of(other))
			perf_tracker_forget(sampler->tracker, other->pid);
}

static struct error *adopt_events(struct ring_process *process, struct process_events *events)
{
	struct ring_sampler *sampler = process->sampler;
	struct ring_owner *own = &process->own;
	bool samples = own->samples_when_open || (own->events && own->events->sampling_since_ns);
	close_events(process);
	struct error *err = open_stream(sampler) ?: process_events_start(events, sampler->stream);
	if (err) {
		process_events_close(events);
		return err;
	}
	own->events = events;
	own->starter_tids = g_hash_table_new(NULL, NULL);
	own->unneeded_tids = g_hash_table_new(NULL, NULL);
	own->needed_ns = own->opened_ns = own->lengths.aged_ns = clock_monotonic_ns();
	own->surplus_samples = 0;
	own->samples_when_open = own->wants_first_fork = false;
	process->source = events->serial;
	g_ptr_array_add(sampler->owners, process);
	process_events_sample(events, samples);
	/* Without this, the first task is noticed at the next poll. */
	if (events->first_fork)
		error_free(await_first_fork(process));
	if (samples)
		perf_tracker_prepare(sampler->tracker, process->pid);
	return NULL;
}

static void on_opened(void *context, struct process_events *events, struct error *failure)
{
	struct ring_process *process = context;
	struct ring_owner *own = &process->own;
	own->is_opening = false;
	g_clear_pointer(&own->failure, error_free);
	if (process->setup.wake) {
		own->failure = failure ?: adopt_events(process, events);
		own->next_attempt_ns = own->failure ? clock_monotonic_ns() + RETRY_NS : 0;
		close_stream_if_unused(process->sampler);
		process->setup.wake(process->setup.context);
	} else {
		process_events_close(events);
		error_free(failure);
	}
	ring_accounts_unref(process);
}

static int64_t wanted_period_ns(const struct ring_process *process, int64_t now_ns)
{
	const struct ring_owner *own = &process->own;
	if (task_lengths_are_short(&own->lengths))
		return task_lengths_period_ns(&own->lengths, process->period_ns);
	/* While the clock is off, and just after, it is set for whatever task comes next. */
	int64_t since_ns = own->events ? own->events->sampling_since_ns : 0;
	bool expects_tasks = !since_ns || (!own->renewals && now_ns < since_ns + STOP_AFTER_NS);
	return expects_tasks ? MIN(FIRST_PERIOD_NS, process->period_ns) : process->period_ns;
}

static void open_events(struct ring_process *process, int64_t now_ns)
{
	struct ring_owner *own = &process->own;
	if (own->is_opening || now_ns < own->next_attempt_ns)
		return;
	own->is_opening = true;
	GHashTable *left_out = g_hash_table_new(NULL, NULL);
	if (own->events && !own->takes_all)
		FOR_EACH_KEY (void, tid, own->unneeded_tids)
			g_hash_table_add(left_out, tid);
	process_events_open(&(struct process_events_setup){.event = process->sampler->services.event,
							   .proc_fd = process->setup.proc_fd,
							   .caller = process->sampler->services.caller,
							   .options = process->options,
							   .period_ns = wanted_period_ns(process, now_ns),
							   .may_use_cgroup = !own->takes_all,
							   .wants_first_fork = own->wants_first_fork,
							   .left_out = left_out,
							   .opened = on_opened,
							   .context = g_rc_box_acquire(process)});
}

static bool is_alive(const struct ring_process *process)
{
	CLEANUP(fd_close) int live_fd = -1;
	CLEANUP(error_free) struct error *err = proc_open_live(process->setup.proc_fd, &live_fd);
	return !err;
}

void ring_process_need(struct ring_process *process, enum ring_need need)
{
	struct ring_owner *own = &process->own;
	int64_t now_ns = clock_monotonic_ns();
	own->takes_all |= need == RING_NEED_ALL;
	/* An exec that gains privileges removes all events, and is reported as an exit. */
	if (process->has_ended && is_alive(process)) {
		close_events(process);
		close_stream_if_unused(process->sampler);
		process->has_ended = false;
		process->source = 0;
	}
	struct ring_process *source = source_of(process);
	if (source && need != RING_NEED_WATCH)
		start_sampling(source, now_ns);
	/* An ancestor's events can go at any time. */
	if (source && source->own.events->clock && (source == process || !own->takes_all))
		return;
	own->samples_when_open |= need != RING_NEED_WATCH;
	own->wants_first_fork = !own->samples_when_open;
	open_events(process, now_ns);
}

/* Tasks that all do the same would always be sampled at the same points of it, so a short period keeps changing. */
static void tune_period(struct ring_process *process, int64_t now_ns)
{
	struct ring_owner *own = &process->own;
	if (now_ns < own->next_period_ns)
		return;
	own->next_period_ns = now_ns + PERIOD_INTERVAL_NS;
	task_lengths_age(&own->lengths, now_ns);
	int64_t period_ns = wanted_period_ns(process, now_ns);
	if (period_ns < process->period_ns && task_lengths_are_short(&own->lengths)) {
		/* A change loses the part of a period that each long-lived thread has run. */
		own->next_period_ns = now_ns + MAX(PERIOD_INTERVAL_NS, 100 * period_ns);
		period_ns = (int64_t)((double)period_ns * g_random_double_range(0.8, 1.4));
	}
	if (period_ns == own->events->period_ns || own->events->has_cgroup_clock)
		return;
	perf_stream_read(process->sampler->stream);
	process_events_set_period(own->events, period_ns);
}

static void look_after_events(struct ring_process *process, int64_t now_ns)
{
	struct ring_owner *own = &process->own;
	if (!own->takes_all && now_ns > own->needed_ns + CLOSE_AFTER_NS) {
		close_events(process);
		close_stream_if_unused(process->sampler);
		own->renewals = 0;
		return;
	}
	if (own->events->sampling_since_ns) {
		g_clear_pointer(&own->events->first_fork, perf_events_close);
		g_clear_pointer(&own->first_fork, perf_stream_free);
	}
	if (!own->takes_all && now_ns > own->needed_ns + STOP_AFTER_NS && !task_lengths_are_short(&own->lengths))
		process_events_sample(own->events, false);
	tune_period(process, now_ns);
	if (own->surplus_samples > MAX_SURPLUS_SAMPLES && own->events->sampling_since_ns && !own->is_opening &&
	    now_ns > own->opened_ns + (FIRST_RENEWAL_NS << own->renewals)) {
		own->renewals = MIN(own->renewals + 1, MAX_RENEWAL_DOUBLINGS);
		open_events(process, now_ns);
	}
}

/* A process can be followed only from its parent, so the ancestors come first. */
static void report(struct ring_process *process)
{
	struct ring_process *parent = process->parent;
	if (process->setup.wake || process->was_reported || process->has_ended || !parent)
		return;
	report(parent);
	process->was_reported = true;
	if (parent->setup.wake)
		parent->setup.found_child(parent->setup.context, process->pid);
}

static void report_lasting_children(struct ring_sampler *sampler, int64_t now_ns)
{
	g_autoptr(GPtrArray) lasting = g_ptr_array_new_with_free_func((GDestroyNotify)ring_accounts_unref);
	FOR_EACH_VALUE (struct ring_process, process, sampler->processes)
		if (!process->setup.wake && !process->was_reported &&
		    (process->sampled_ns > LASTING_CHILD_NS || now_ns > process->active_ns + IDLE_CHILD_NS))
			g_ptr_array_add(lasting, g_rc_box_acquire(process));
	FOR_EACH_POINTER (struct ring_process, process, lasting)
		report(process);
}

void ring_process_poll(struct ring_process *process, int64_t now_ns)
{
	struct ring_sampler *sampler = process->sampler;
	if (!sampler->stream)
		return;
	if (now_ns >= sampler->next_read_ns) {
		sampler->next_read_ns = now_ns + READ_INTERVAL_NS;
		perf_stream_read(sampler->stream);
		ring_accounts_settle(sampler, now_ns - ENDING_NS);
		perf_tracker_sweep(sampler->tracker, now_ns);
		report_lasting_children(sampler, now_ns);
	}
	if (now_ns >= sampler->next_sweep_ns) {
		sampler->next_sweep_ns = now_ns + FORGET_AFTER_NS;
		ring_accounts_sweep(sampler, now_ns - FORGET_AFTER_NS);
	}
	if (process->own.events)
		look_after_events(process, now_ns);
}

bool ring_process_is_opening(const struct ring_process *process)
{
	return process->own.is_opening && !process->own.events;
}

const struct error *ring_process_failure(const struct ring_process *process)
{
	return source_of(process) ? NULL : process->own.failure;
}

struct ring_status ring_process_status(const struct ring_process *process)
{
	const struct ring_process *source = source_of(process);
	const struct process_events *events = source ? source->own.events : NULL;
	return (struct ring_status){
		.has_events = events,
		.is_sampling = events && events->sampling_since_ns,
		.leaves_out_kernel = events && !events->includes_kernel && !events->is_user_only,
		.lost_samples = process->sampler->lost_samples,
		.counts_until_exit = events && !events->has_cgroup_clock && process->options.clock != RECORD_CLOCK_USER,
		.ended_descendants = process->ended_descendants,
	};
}

bool ring_process_has_short_tasks(const struct ring_process *process)
{
	const struct ring_process *source = source_of(process);
	return source && source->own.events->sampling_since_ns && task_lengths_are_short(&source->own.lengths);
}

int64_t ring_process_descendants_ns(const struct ring_process *process)
{
	return process->descendants_ns;
}

void ring_process_disconnect(struct ring_process *process, const struct ring_receiver *receiver)
{
	if (process->receiver != receiver)
		return;
	process->receiver = NULL;
	process->own.takes_all = false;
	process->own.needed_ns = clock_monotonic_ns();
}

struct ring_process *ring_process_follow(const struct ring_process_setup *setup)
{
	struct ring_sampler *sampler = find_sampler(setup->services);
	if (sampler->stream)
		perf_stream_read(sampler->stream);
	struct ring_process *process = g_hash_table_lookup(sampler->processes, GINT_TO_POINTER(setup->pid));
	if (!process || process->setup.wake)
		process = ring_accounts_add(sampler, setup->pid, setup->parent);
	process->setup = *setup;
	process->options = *setup->options;
	process->period_ns = NS_PER_S / setup->options->hz;
	ring_sampler_unref(sampler);
	return g_rc_box_acquire(process);
}

void ring_process_release(struct ring_process *process)
{
	if (!process)
		return;
	struct ring_sampler *sampler = process->sampler;
	close_events(process);
	process->setup = (struct ring_process_setup){0};
	process->was_reported = true;
	/* One that goes on under an ancestor's events keeps its account. */
	if ((process->has_ended || !source_of(process)) &&
	    g_hash_table_lookup(sampler->processes, GINT_TO_POINTER(process->pid)) == process)
		g_hash_table_remove(sampler->processes, GINT_TO_POINTER(process->pid));
	close_stream_if_unused(sampler);
	ring_accounts_unref(process);
}
