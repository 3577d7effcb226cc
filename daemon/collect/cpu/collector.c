/* Accounts for a target's CPU time, as samples or as [unattributed]. */
#include <math.h>
#include <signal.h>
#include <sys/sysinfo.h>

#include "daemon/collect/cpu/upkeep.h"
#include "daemon/collect/sink.h"
#include "daemon/inject/signals.h"
#include "daemon/notes/unattributed.h"

/* Under the user clock, samples may claim this much and a twentieth more than the kernel has counted. */
#define SURPLUS_SLACK_NS (50 * NS_PER_MS)
/* A tick counts as late if it stands for more than this many periods. */
#define LATE_PERIODS 4

struct cpu_sampler {
	const struct collector_env *env;
	struct upkeep upkeep;
	int64_t period_ns;
	uint64_t ticks; /* Received. The row also counts the periods that late ones stand for. */
	int64_t sampled_ns; /* Their weight. */
	struct shortfall shortfall;
	int64_t prestored_ns; /* The part of sampled_ns that was stored as [unattributed] before its ticks came. */
	int64_t absent_ns; /* The weight of ticks that had been taken but not received, as of the last flush. */
	int64_t lost_ns; /* What was absent at the flush before that too, and so was probably dropped. */
	struct unattributed unattributed;
};

/* This also bounds how many samples a target can make up. */
static bool is_possible(const struct cpu_sampler *cpu, uint64_t weight_ns, int64_t now_ns)
{
	static int cpus;
	if (!cpus)
		cpus = get_nprocs_conf();
	int64_t most_ns = (now_ns - cpu->env->began_ns + 2 * NS_PER_S) * cpus;
	return weight_ns >= (uint64_t)cpu->period_ns && weight_ns <= (uint64_t)MAX(most_ns - cpu->sampled_ns, 0);
}

/* The user clock's timers count kernel ticks. Work that keeps time with those can get far more than its share. */
static bool is_surplus(const struct cpu_sampler *cpu, int64_t weight_ns)
{
	const struct collector_env *env = cpu->env;
	if (env->options->clock != RECORD_CLOCK_USER || cpu->upkeep.use_trigger)
		return false;
	int64_t claimed_ns = env->first_cpu_ns + (cpu->sampled_ns + weight_ns) / 21 * 20 - SURPLUS_SLACK_NS;
	if (claimed_ns <= env->cpu_ns)
		return false;
	/* Once the process is gone there is only the last poll, and each thread may have run on since. */
	int64_t used_ns = proc_user_cpu_ns(target_pid(env->target));
	int64_t others = timers_armed_count(cpu->upkeep.timers) - INT64_C(1);
	return claimed_ns > (used_ns >= 0 ? used_ns : env->cpu_ns + MAX(others, 0) * 2 * SURPLUS_SLACK_NS);
}

/* The process's CPU time that neither a perf ring nor the account of system time has taken. */
static int64_t own_share_ns(const struct collector_env *env, int64_t cpu_ns)
{
	return cpu_ns - env->first_cpu_ns - env->sink->ring_ns - env->sink->system_ns;
}

/*
 * A tick comes only after a system call has returned. If that took seconds, some of its time is in [unattributed] by
 * then. Returns how much of a tick's weight must be left out for that. The tick has been added to sampled_ns.
 */
static int64_t find_prestored_ns(const struct cpu_sampler *cpu, int64_t weight_ns)
{
	const struct collector_env *env = cpu->env;
	int64_t stored_ns = cpu->shortfall.stored_ns - cpu->prestored_ns;
	if (stored_ns <= 0 || weight_ns <= LATE_PERIODS * cpu->period_ns)
		return 0;
	pid_t pid = target_pid(env->target);
	int64_t cpu_ns = env->options->clock == RECORD_CLOCK_USER ? proc_user_cpu_ns(pid) : proc_cpu_ns(pid);
	/* The agent's count includes other ticks that are on their way. */
	struct agent_totals totals = agent_totals(env->memory);
	int64_t ticked_ns = MAX(totals.ticked_ns - cpu->lost_ns, cpu->sampled_ns + totals.filtered_ns);
	int64_t uncovered_ns = own_share_ns(env, MAX(cpu_ns, env->cpu_ns)) - ticked_ns;
	return CLAMP(stored_ns - MAX(uncovered_ns, 0), 0, weight_ns - cpu->period_ns);
}

static void on_sample(void *state, const struct ingested *sample, int64_t now_ns)
{
	struct cpu_sampler *cpu = state;
	struct sink *sink = cpu->env->sink;
	const struct wire_sample *wire = sample->record->sample;
	if (wire->kind != WIRE_TICK)
		return;
	if (!is_possible(cpu, wire->weight, now_ns)) {
		sink_fail(sink, "its agent reported more CPU time than has passed");
		return;
	}
	if (is_surplus(cpu, (int64_t)wire->weight))
		return;
	cpu->sampled_ns += (int64_t)wire->weight;
	if (!coverage_includes(sink->coverage, sample->time_ns, sample->time_ns))
		return;
	int64_t weight_ns = (int64_t)wire->weight, prestored_ns = find_prestored_ns(cpu, weight_ns);
	cpu->prestored_ns += prestored_ns;
	/* A tick that comes late stands for those that it has overrun. */
	int64_t count = MAX(llround((double)(weight_ns - prestored_ns) * sink->row.hz / NS_PER_S), 1);
	cpu->ticks++;

	const struct thread_name *thread = threads_name_at(cpu->env->threads, (pid_t)wire->tid, sample->time_ns);
	struct batch_sample row = {
		.time_ns = coverage_unix_ns(sink->coverage, sample->time_ns),
		.tid = thread ? thread->tid : 0,
		.thread = thread ? thread->text : FUNCTION_UNKNOWN,
		.kind = sink_tick_kind(sink),
		.labels = sample->labels,
		.count = count,
		.weight = weight_ns - prestored_ns,
	};
	struct task_sample in_task = {row.tid, row.kind, NULL, count, weight_ns, sample->time_ns, sample->raw, false};
	COLLECTORS_CALL(sink->collectors, task_sample, &in_task);
	struct running_stack running = {row.tid, row.thread, sample->time_ns, sample->trace,
					(const struct wire_held_locks *)sample->record->parts[WIRE_PART_HELD_LOCKS]};
	COLLECTORS_CALL(sink->collectors, running_stack, &running);
	if (cpu->env->ring_takes_all)
		return;
	sink->row.samples += count;
	sink->row.incomplete += sample->trace->complete ? 0 : count;
	if (!cpu->env->options->stalls_only)
		sink_add_sample(sink, row, sample->trace);
}

static void store_unattributed(struct cpu_sampler *cpu, bool is_last)
{
	const struct collector_env *env = cpu->env;
	const struct upkeep *upkeep = &cpu->upkeep;
	if (env->ring_takes_all)
		return;
	struct agent_totals totals = agent_totals(env->memory);
	int64_t absent_ns = MAX(totals.ticked_ns - totals.filtered_ns - cpu->sampled_ns, 0);
	cpu->lost_ns = MIN(absent_ns, cpu->absent_ns);
	cpu->absent_ns = absent_ns;
	int64_t missing_ns =
		own_share_ns(env, env->cpu_ns) - (cpu->sampled_ns - cpu->prestored_ns) - totals.filtered_ns;
	/* Each timer is part of the way to its next tick. */
	if (!is_last)
		missing_ns -= timers_armed_count(upkeep->timers) * cpu->period_ns;
	int64_t stored_ns = sink_add_shortfall(env->sink, &cpu->shortfall, missing_ns, is_last, FUNCTION_UNATTRIBUTED);
	if (!stored_ns)
		return;
	struct unattributed_signs signs = {env->sink->row.dropped,
					   upkeep->signal_moves + upkeep->signal_repairs,
					   timers_census(upkeep->timers).unsampled,
					   timers_other_threads_ns(upkeep->timers),
					   upkeep->thread_count <= 1,
					   env->sink->ring_shortcoming};
	unattributed_explain(&cpu->unattributed, env->sink->notes, stored_ns, signs);
}

static void flush(void *state, enum flush_reason reason, int64_t now_ns)
{
	struct cpu_sampler *cpu = state;
	cpu->env->sink->row.dropped = agent_totals(cpu->env->memory).dropped;
	if (reason == FLUSH_PERIODIC && ingest_has_passed(cpu->env->ingest, now_ns - FLUSH_INTERVAL_NS))
		store_unattributed(cpu, false);
}

static void note_rate(const struct cpu_sampler *cpu, struct notes *notes)
{
	const struct record_options *options = cpu->env->options;
	const struct batch_recording *row = &cpu->env->sink->row;
	if (row->dropped)
		notes_add(notes, NOTE_SAMPLES_DROPPED,
			  "its sample buffers filled faster than profd read them (%" G_GUINT64_FORMAT " times)",
			  row->dropped);
	if (row->hz < options->hz)
		notes_add(notes, NOTE_RATE_LOWERED, "sampling at %u Hz, the kernel's tick, not %u Hz: %s", row->hz,
			  options->hz,
			  options->clock != RECORD_CLOCK_USER ? "only --clock user can go faster"
			  : cpu->upkeep.signal != SIGURG ? "going faster needs SIGURG, which the program uses itself"
							 : "going faster needs perf events, which are not permitted");
	int64_t skipped = agent_totals(cpu->env->memory).skipped_ticks;
	if (skipped)
		notes_add(notes, NOTE_BUDGET,
			  "backed off to keep its cost budget of %g%%: %" G_GINT64_FORMAT
			  " ticks gave their weight to the next sample",
			  options->budget_ppm / 1e4, skipped);
}

static void note_signal(const struct upkeep *upkeep, struct notes *notes)
{
	g_autofree char *first = signals_name(upkeep->first_signal), *now = signals_name(upkeep->signal);
	if (upkeep->signal_moves)
		notes_add(notes, NOTE_SIGNAL_MOVED, "the program took over or blocked %s, so sampling moved to %s",
			  first, now);
	if (upkeep->signal_repairs)
		notes_add(notes, NOTE_SIGNAL_RESET, "the program reset %s, and the handler was put back (%u times)",
			  now, upkeep->signal_repairs);
}

static void add_notes(const void *state, struct notes *notes)
{
	const struct cpu_sampler *cpu = state;
	const struct upkeep *upkeep = &cpu->upkeep;
	note_rate(cpu, notes);
	note_signal(upkeep, notes);
	struct thread_census census = timers_census(upkeep->timers);
	if (census.unsampled && !cpu->env->ring_takes_all)
		notes_add(notes, NOTE_THREADS_NOT_SAMPLED, "%u of its threads are %s, such as %d (%s): %s",
			  census.unsampled,
			  cpu->env->sink->ring_is_sampling ? "sampled by a perf ring, not by the agent" : "not sampled",
			  census.example_tid, threads_by_tid(cpu->env->threads, census.example_tid)->name,
			  census.example_refusal);
	if (upkeep->failed_filter_checks)
		notes_add(notes, NOTE_SECCOMP_UNREAD,
			  "its new seccomp filter could not be read yet, so stacks other than a thread's own "
			  "are cut short");
	else if (upkeep->forbids_probes)
		notes_add(notes, NOTE_SECCOMP_FORBIDS,
			  "its seccomp filter forbids checking memory, so stacks other than a thread's own "
			  "are cut short");
}

static void add_status(const void *state, json_t *status, int64_t now_ns)
{
	const struct cpu_sampler *cpu = state;
	if (cpu->env->ring_takes_all)
		return;
	struct agent_totals totals = agent_totals(cpu->env->memory);
	struct thread_census census = timers_census(cpu->upkeep.timers);
	census.unsampled = cpu->env->sink->ring_is_sampling ? 0 : census.unsampled;
	g_autofree char *signal = signals_name(cpu->upkeep.signal);
	double ticks = (double)cpu->ticks, timed_weight_ns = (double)totals.timed_samples * (double)cpu->sampled_ns;
	json_t *cost = timed_weight_ns > 0 ? json_real(100 * (double)totals.timed_ns * ticks / timed_weight_ns) : NULL;
	json_object_update_new(status,
			       json_pack("{ss si si sI sf so?}", "signal", signal, "threads", (int)census.alive,
					 "unsampled_threads", (int)census.unsampled, "samples", (json_int_t)cpu->ticks,
					 "rate", ticks * NS_PER_S / (double)MAX(now_ns - cpu->env->began_ns, 1),
					 "cost_percent", cost));
}

static void *start(const struct collector_env *env, int64_t now_ns)
{
	if (!env->memory)
		return NULL;
	struct cpu_sampler *cpu = g_new(struct cpu_sampler, 1);
	*cpu = (struct cpu_sampler){
		.env = env,
		.period_ns = NS_PER_S / env->options->hz,
		.unattributed.before_agent_ns = proc_cpu_ns(target_pid(env->target)) - env->first_cpu_ns,
	};
	upkeep_init(&cpu->upkeep, env, now_ns);
	cpu->unattributed.first_other_threads_ns = MAX(timers_other_threads_ns(cpu->upkeep.timers), 0);
	return cpu;
}

static void on_poll(void *state, const struct poll_result *polled)
{
	upkeep_poll(&((struct cpu_sampler *)state)->upkeep, polled);
}

static enum poll_rate poll_rate(const void *state, int64_t now_ns)
{
	return upkeep_poll_rate(&((const struct cpu_sampler *)state)->upkeep, now_ns);
}

static void stop(void *state, GArray *unblocked)
{
	struct cpu_sampler *cpu = state;
	timers_close_triggers(cpu->upkeep.timers);
	timers_list_unblocked(cpu->upkeep.timers, unblocked);
}

static void finish(void *state)
{
	g_autofree struct cpu_sampler *cpu = state;
	store_unattributed(cpu, true);
	/* In a short recording, a few milliseconds are a share that reports have to explain. */
	if (cpu->shortfall.stored_ns > (cpu->sampled_ns + cpu->env->sink->ring_ns) / 20)
		notes_keep_small_amounts(cpu->env->sink->notes);
	upkeep_clear(&cpu->upkeep);
}

static void list_armed_threads(const void *state, GArray *threads)
{
	const struct cpu_sampler *cpu = state;
	timers_describe_armed(cpu->upkeep.timers, cpu->upkeep.signal, threads);
}

const struct collector_type cpu_collector = {
	.starts_early = true,
	.start = start,
	.poll = on_poll,
	.stop = stop,
	.flush = flush,
	.finish = finish,
	.sample = on_sample,
	.list_armed_threads = list_armed_threads,
	.poll_rate = poll_rate,
	.add_notes = add_notes,
	.add_status = add_status,
};
