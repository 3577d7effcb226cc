/* Ends a recording: it stops the agent, and waits for the last samples to be stored. */
#include "daemon/recording/recording_private.h"

#include "common/log.h"

#define SLOW_END_NS (15 * NS_PER_S)
#define DRAIN_TIMEOUT_NS (20 * NS_PER_S)

static void drain(struct recording *recording, int64_t now_ns)
{
	struct sink *sink = &recording->sink;
	recording_set_phase(recording, RECORDING_DRAINING);
	sink->row.ended_ns = coverage_end(sink->coverage, &sink->last_row_ns);
	sink->row.end_reason = recording->state.end_reason;
	if (recording->state.end == END_BROKEN)
		notes_add(sink->notes, NOTE_ENDED_EARLY, "profd stopped recording it: %s", sink->row.end_reason);
	recording_flush_collectors(recording, FLUSH_END, now_ns);
	recording->drained_ns = now_ns;
}

static struct error *run_stop(struct agent_connection *conn, UNUSED struct job *job, void *context)
{
	const GArray *unblocked = ((struct recording *)context)->unblocked;
	return connection_stop(conn, (const struct arm_order *)unblocked->data, unblocked->len);
}

static void on_stopped(void *context, struct error *err, int64_t now_ns)
{
	struct recording *recording = context;
	pid_t pid = recording->subject.pid;
	if (err && error_kind(err) != ERROR_GONE)
		log_about(LOG_WARNING, pid, "the agent in %d takes no more samples, but is not yet cleared away: %s",
			  pid, error_message(err));
	error_free(err);
	drain(recording, now_ns);
}

void recording_stop(struct recording *recording, int64_t now_ns)
{
	static const struct command_calls calls = {.run = run_stop, .done = on_stopped};
	COLLECTORS_CALL(recording->sink.collectors, stop, recording->unblocked);
	if (recording->state.end == END_EXIT || recording->state.end == END_EXEC || recording->has_no_agent) {
		drain(recording, now_ns);
		return;
	}
	if (recording->state.end == END_BROKEN)
		agent_clear_stopped(recording->env.memory);
	recording_set_phase(recording, RECORDING_STOPPING);
	recording_run_command(recording, &calls);
}

static void finish(struct recording *recording)
{
	row_gather_notes(recording);
	while (recording->sink.collectors) {
		g_autofree struct collector *collector = recording->sink.collectors;
		recording->sink.collectors = collector->next;
		collector->type->finish(collector->state);
	}
	g_clear_pointer(&recording->env.channel, channel_free);
	g_clear_pointer(&recording->env.ingest, ingest_free);
	jit_finish(recording->jit, storage_batch(recording->services->storage));
	recording_set_phase(recording, RECORDING_DONE);
	recording_put_row(recording, 0);
}

void recording_poll_draining(struct recording *recording, int64_t now_ns)
{
	bool is_overdue = now_ns > recording->drained_ns + DRAIN_TIMEOUT_NS;
	if (!recording->has_flushed_last && (is_overdue || recording_collectors_have_flushed(recording, INT64_MAX))) {
		recording->has_flushed_last = true;
		recording_flush_collectors(recording, FLUSH_LAST, now_ns);
	}
	if (is_overdue && !ingest_has_passed(recording->env.ingest, INT64_MAX))
		notes_add(recording->sink.notes, NOTE_LAST_SAMPLES_LOST,
			  "its last samples are missing, as reading its files or unwinding them took over %d s",
			  (int)(DRAIN_TIMEOUT_NS / NS_PER_S));
	if (is_overdue ||
	    (recording_collectors_have_flushed(recording, INT64_MAX) && !jit_code_is_pending(jit_code(recording->jit))))
		finish(recording);
}

void recording_end(struct recording *recording, enum recording_end end, const char *reason, int64_t cpu_ns)
{
	pid_t pid = recording->subject.pid;
	if (recording->state.end)
		return;
	if (end == END_BROKEN)
		log_about(LOG_WARNING, pid, "stopped recording %d: %s", pid, reason);
	if (end == END_ASKED)
		recording->env.cpu_ns = cpu_ns;
	/* There is no agent left to stop, and no thread that could be stopped for it. */
	if (end == END_ASKED && recording->is_exiting) {
		end = END_EXIT;
		reason = "exit";
	}
	recording->state.end = end;
	recording->state.end_reason = g_strdup(reason);
	recording->complains_ns = clock_monotonic_ns() + SLOW_END_NS;
	recording_wake(recording);
}
