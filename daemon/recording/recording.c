/* Polls the recording of one process image, which takes in its samples and moves it from phase to phase. */
#include "daemon/recording/recording_private.h"

#include "common/log.h"
#include "daemon/recording/fallback.h"
#include "daemon/script/thread_names.h"

/* For a recording that is ended before its maps have been read. */
#define MAPPING_TIMEOUT_NS (15 * NS_PER_S)
/* A recording that has been behind for this long no longer holds up readers, nor is it polled fast. */
#define STUCK_NS (5 * NS_PER_S)
/* Readers count only the time up to its latest row as recorded, so an idle recording puts one too. */
#define IDLE_ROW_NS (29 * NS_PER_S)
/* An exit that has used no CPU time for this long is waiting, as for a file system, and may never end. */
#define STALLED_EXIT_NS NS_PER_S

void recording_wake(void *context)
{
	const struct recording *recording = context;
	recording->subject.wake(recording->subject.context);
}

void recording_set_phase(struct recording *recording, enum recording_phase phase)
{
	recording->state.phase = phase;
	recording->behind_ns = 0;
	recording->is_stuck = false;
}

void recording_fail(struct recording *recording, struct error *err)
{
	recording->state.failure = err;
	recording_set_phase(recording, RECORDING_FAILED);
	recording_wake(recording);
}

void recording_break(void *recording, const char *reason)
{
	recording_end(recording, END_BROKEN, reason, 0);
}

void recording_run_command(struct recording *recording, const struct command_calls *calls)
{
	command_queue_push(recording->env.commands, calls, recording);
	command_queue_run(recording->env.commands);
}

void recording_flush_collectors(struct recording *recording, enum flush_reason reason, int64_t now_ns)
{
	if (reason != FLUSH_LAST && recording->env.channel)
		channel_collect(recording->env.channel);
	COLLECTORS_CALL(recording->sink.collectors, flush, reason, now_ns);
	recording_put_row(recording, IDLE_ROW_NS);
}

void recording_flush(struct recording *recording)
{
	recording_flush_collectors(recording, FLUSH_REQUEST, clock_monotonic_ns());
	if (!recording_has_flushed(recording, INT64_MAX))
		recording_wake(recording);
}

void recording_mark(struct recording *recording, const char *name)
{
	struct sink *sink = &recording->sink;
	recording_flush(recording);
	sink_add_marker(sink, (struct batch_marker){.time_ns = sink_now_ns(sink), .name = name}, NULL);
	COLLECTORS_CALL(sink->collectors, marker, NULL, clock_monotonic_ns());
	recording_wake(recording);
}

/*
 * An agent that may not use its socket has only its rings. Between normal polls a few stack copies fill those, and
 * a runtime can move or free the code that a sample needs for its names.
 */
static void read_channel_early(struct recording *recording, int64_t now_ns)
{
	struct channel *channel = recording->env.channel;
	uint64_t before = channel_bytes_read(channel);
	bool needs_names = channel_has_urgent(channel) && scripts_process(recording->env.scripts);
	channel_collect(channel);
	if ((needs_names || channel_bytes_read(channel) - before > SHARED_RING_BYTES / 8) &&
	    !(agent_allowed(recording->env.memory) & ALLOW_SEND))
		recording->fast_until_ns = now_ns + FAST_POLLING_NS;
}

static void take_in(struct recording *recording, const struct poll_result *polled)
{
	struct channel *channel = recording->env.channel;
	if (polled->now_ns >= recording->next_flush_ns) {
		/* On a grid, so that all recordings share a commit. */
		recording->next_flush_ns = clock_next_multiple_ns(polled->now_ns, FLUSH_INTERVAL_NS);
		recording_flush_collectors(recording, FLUSH_PERIODIC, polled->now_ns);
	} else if (polled->ran && channel && channel_needs_collecting(channel)) {
		read_channel_early(recording, polled->now_ns);
	}
	const struct error *broken = channel ? channel_broken(channel) : NULL;
	if (broken)
		recording_break(recording, error_message(broken));
}

bool recording_collectors_have_flushed(const struct recording *recording, int64_t time_ns)
{
	for (const struct collector *each = recording->sink.collectors; each; each = each->next)
		if (each->type->has_flushed && !each->type->has_flushed(each->state, time_ns))
			return false;
	return ingest_has_passed(recording->env.ingest, time_ns);
}

/* One that is ending has not caught up, so that whoever has seen a target exit also sees all of its samples. */
static bool has_caught_up(const struct recording *recording, int64_t time_ns)
{
	return recording->state.phase == RECORDING_RUNNING && !recording->state.end &&
	       recording_collectors_have_flushed(recording, time_ns);
}

bool recording_has_flushed(const struct recording *recording, int64_t time_ns)
{
	const struct recording_state *state = &recording->state;
	return (state->phase < RECORDING_MAPPING && !state->end) || state->phase >= RECORDING_DONE ||
	       recording->is_stuck ||
	       (has_caught_up(recording, time_ns) && !jit_code_is_pending(jit_code(recording->jit)));
}

bool recording_is_starting(const struct recording *recording)
{
	for (const struct collector *each = recording->sink.collectors; each; each = each->next)
		if (recording->state.phase == RECORDING_RUNNING && each->type->is_starting &&
		    each->type->is_starting(each->state))
			return true;
	return recording->state.phase < RECORDING_RUNNING;
}

static int64_t agent_ticked_ns(const struct recording *recording)
{
	return recording->env.ring_takes_all ? 0 : agent_totals(recording->env.memory).ticked_ns;
}

/* CPU time that no tick covered while profd was away belongs to the gap, not to [unattributed]. */
static void skip_outage(struct recording *recording, const struct poll_result *polled)
{
	struct collector_env *env = &recording->env;
	int64_t ticked_ns = MAX(agent_ticked_ns(recording) - recording->ticked_ns, 0);
	env->first_cpu_ns += MAX(polled->cpu_ns - env->cpu_ns - ticked_ns, 0);
	env->cpu_ns = polled->cpu_ns;
	recording->sink.has_new_rows = true;
}

static void renew_lease(const struct collector_env *env)
{
	int64_t began_ns = clock_monotonic_ns();
	agent_renew_lease(env->memory, env->clock_offset_ns);
	if (env->ingest)
		ingest_note_poll(env->ingest, began_ns);
}

/*
 * A process that exits loses its memory first, and is then charged for freeing it, which can take seconds. So its
 * recording goes on until the exit is reported, or stalls.
 */
static void note_lost_memory(struct recording *recording, int64_t now_ns)
{
	CLEANUP(fd_close) int live_fd = -1;
	CLEANUP(error_free) struct error *no_live_thread = proc_open_live(recording->subject.proc_fd, &live_fd);
	recording->is_exiting = recording->may_have_execed = no_live_thread;
	if (!recording->is_exiting)
		recording_end(recording, END_EXEC, "exec", 0);
	else if (now_ns > recording->ran_ns + STALLED_EXIT_NS)
		recording_end(recording, END_EXIT, "exit", 0);
}

/*
 * The kernel is asked about an exec before every periodic flush, whatever the target writes. In between, a system call
 * is saved while ticks keep coming. No read depends on noticing it in time: see target.h.
 */
static void check_image(struct recording *recording, const struct poll_result *polled)
{
	struct collector_env *env = &recording->env;
	int64_t ticked_ns = agent_ticked_ns(recording);
	bool has_ticked = ticked_ns != recording->ticked_ns;
	recording->ticked_ns = ticked_ns;
	recording->may_have_execed |= polled->ran;
	recording->ran_ns = polled->ran ? polled->now_ns : recording->ran_ns;
	bool asks = recording->may_have_execed && (!has_ticked || polled->now_ns >= recording->next_flush_ns);
	recording->may_have_execed &= !asks;
	if (env->memory && agent_has_stopped(env->memory))
		recording_end(recording, END_LAPSED, "profd was stopped", 0);
	else if (asks && target_is_gone(env->target))
		note_lost_memory(recording, polled->now_ns);
	else if (env->memory)
		renew_lease(env);
}

static void poll_started(struct recording *recording, const struct poll_result *polled)
{
	const struct recording_state *state = &recording->state;
	struct collector_env *env = &recording->env;
	if (coverage_poll(recording->sink.coverage))
		skip_outage(recording, polled);
	recording->outages = coverage_outages(recording->sink.coverage);
	if (!state->end)
		check_image(recording, polled);
	/* What a process has used by the time its exec is noticed is the next image's. */
	if (!state->end || state->end == END_EXIT)
		env->cpu_ns = polled->cpu_ns;
	scripts_update(env->scripts, maps_history_latest(env->maps));
	if (polled->ran || state->phase == RECORDING_MAPPING)
		scripts_poll_thread_names(env->scripts, env->threads, polled->now_ns);
	bool is_overdue = state->end && polled->now_ns > state->began_ns + MAPPING_TIMEOUT_NS;
	if (state->phase == RECORDING_MAPPING &&
	    (is_overdue || (!maps_history_is_busy(env->maps) && !scripts_is_opening(env->scripts))))
		recording_begin_to_run(recording, polled->now_ns);
	if (!state->end && !recording->is_exiting) {
		COLLECTORS_CALL(recording->sink.collectors, poll, polled);
		command_queue_run(env->commands);
	}
	if (state->phase == RECORDING_RUNNING && !state->end)
		take_in(recording, polled);
	if (state->phase == RECORDING_RUNNING && state->end && command_queue_is_empty(env->commands))
		recording_stop(recording, polled->now_ns);
}

bool recording_stay_idle(struct recording *recording)
{
	const struct collector_env *env = &recording->env;
	bool has_outage = coverage_outages(recording->sink.coverage) != recording->outages;
	if (has_outage || fallback_needs_agents(env->options) || recording->sink.has_new_rows)
		return false;
	if (env->memory && (agent_ticked_ns(recording) != recording->ticked_ns || agent_sdk_registry(env->memory)))
		return false;
	coverage_poll(recording->sink.coverage);
	if (env->memory)
		renew_lease(env);
	return true;
}

static void poll_preparing(struct recording *recording)
{
	if (!command_queue_is_empty(recording->env.commands))
		return;
	if (recording->state.end)
		recording_fail(recording, error_new(ERROR_GONE, "%s",
						    recording->state.end == END_EXIT ? "it has exited"
										     : "the attach was called off"));
	else if (!maps_history_is_busy(recording->env.maps))
		recording_start(recording);
}

static void check_progress(struct recording *recording, int64_t now_ns)
{
	if (!recording->behind_ns || has_caught_up(recording, recording->behind_ns))
		recording->behind_ns = has_caught_up(recording, INT64_MAX) ? 0 : now_ns;
	recording->is_stuck = recording->behind_ns && now_ns > recording->behind_ns + STUCK_NS;
	if (!recording->complains_ns || now_ns < recording->complains_ns)
		return;
	recording->complains_ns = 0;
	const char *awaited = !command_queue_is_empty(recording->env.commands)
				      ? "a thread of the process, which may be stuck in the kernel"
			      : recording->state.phase < RECORDING_RUNNING ? "its mapped files to be read"
									   : "its last stacks to be unwound";
	log_about(LOG_WARNING, recording->subject.pid, "the detach from %d is slow: it waits for %s",
		  recording->subject.pid, awaited);
}

void recording_poll(struct recording *recording, const struct poll_result *polled)
{
	enum recording_phase phase = recording->state.phase;
	if (phase >= RECORDING_DONE)
		return;
	if (recording->env.maps)
		maps_history_poll(recording->env.maps);
	if (phase == RECORDING_PREPARING)
		poll_preparing(recording);
	else if (phase == RECORDING_MAPPING || phase == RECORDING_RUNNING)
		poll_started(recording, polled);
	else if (phase == RECORDING_STOPPING)
		coverage_poll(recording->sink.coverage);
	if (recording->state.phase == RECORDING_DRAINING)
		recording_poll_draining(recording, polled->now_ns);
	if (recording->env.ingest)
		jit_code_read(jit_code(recording->jit), recording->services->storage);
	check_progress(recording, polled->now_ns);
}

enum poll_rate recording_poll_rate(const struct recording *recording, int64_t now_ns)
{
	if ((recording->behind_ns && !recording->is_stuck) || now_ns < recording->fast_until_ns ||
	    (recording->state.phase == RECORDING_RUNNING && recording_is_starting(recording)))
		return POLL_FAST;
	bool has_work = recording->state.phase != RECORDING_RUNNING || recording->behind_ns ||
			recording->may_have_execed || maps_history_is_busy(recording->env.maps);
	enum poll_rate rate = has_work ? POLL_NORMAL : POLL_ON_ACTIVITY;
	for (const struct collector *each = recording->sink.collectors; each; each = each->next)
		if (each->type->poll_rate)
			rate = MAX(rate, each->type->poll_rate(each->state, now_ns));
	return rate;
}

int64_t recording_run_due(struct recording *recording, int64_t now_ns)
{
	for (const struct collector *each = recording->sink.collectors; each; each = each->next)
		if (each->type->next_deadline && each->type->next_deadline(each->state) <= now_ns)
			each->type->on_deadline(each->state, now_ns);
	int64_t deadline_ns = DEADLINE_NEVER;
	for (const struct collector *each = recording->sink.collectors; each; each = each->next)
		if (each->type->next_deadline)
			deadline_ns = MIN(deadline_ns, each->type->next_deadline(each->state));
	return deadline_ns;
}

/* Ticks that it has had since the CPU time was read are its own as well. */
int64_t recording_accounted_ns(const struct recording *recording, int64_t cpu_ns)
{
	const struct collector_env *env = &recording->env;
	cpu_ns = MAX(cpu_ns, env->cpu_ns);
	return CLAMP(env->first_cpu_ns + agent_ticked_ns(recording) + recording->sink.ring_ns, cpu_ns,
		     cpu_ns + NS_PER_S);
}

const struct recording_state *recording_state(const struct recording *recording)
{
	return &recording->state;
}

struct sink *recording_sink(struct recording *recording)
{
	return &recording->sink;
}
