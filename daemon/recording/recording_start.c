/* Makes a recording, and leads it from the start of its agent to its first row. */
#include "daemon/recording/recording_private.h"

#include "daemon/collect/resident/signalled.h"
#include "daemon/inject/image.h"
#include "daemon/inject/signals.h"
#include "daemon/recording/fallback.h"

/* The order does not matter. */
static const struct collector_type *const collector_types[] = {
	&ring_collector, &system_time_collector, &cpu_collector,   &heap_collector, &resident_collector,
	&rss_collector,  &sdk_collector,         &title_collector, &wait_collector};

static void on_commands_done(void *context)
{
	if (((struct recording *)context)->state.end)
		recording_wake(context);
}

/* The maps have been read, or script frames have been named. */
static void on_progress(void *context)
{
	struct recording *recording = context;
	if (recording->env.scripts)
		scripts_update(recording->env.scripts, maps_history_latest(recording->env.maps));
	if (recording->env.ingest)
		ingest_resume(recording->env.ingest);
	recording_wake(recording);
}

static void start_maps_history(struct recording *recording, uint64_t agent_addr)
{
	const struct shared_services *services = recording->services;
	struct maps_history_setup setup = {services->event, services->symbols, services->agent, recording->env.target,
					   on_progress,     recording,         agent_addr};
	maps_history_free(recording->env.maps);
	recording->env.maps = maps_history_new(&setup);
}

static bool exe_is_go(const struct recording *recording)
{
	const struct code_region *exe = address_space_exe(maps_history_latest(recording->env.maps));
	return exe && module_info(exe->module)->is_go;
}

static void start_collectors(struct recording *recording, bool early, int64_t now_ns)
{
	for (size_t i = 0; i < G_N_ELEMENTS(collector_types); i++) {
		const struct collector_type *type = collector_types[i];
		struct collector collector = {type, NULL, recording->sink.collectors};
		if (type->starts_early == early && (collector.state = type->start(&recording->env, now_ns)))
			recording->sink.collectors = g_memdup2(&collector, sizeof(collector));
	}
}

static struct error *run_start(struct agent_connection *conn, struct job *job, void *context)
{
	struct recording *recording = context;
	if (recording->subject.start_ticks) {
		struct process_stat stat;
		TRY(proc_stat(recording->subject.proc_fd, 0, &stat));
		if (stat.start_ticks != recording->subject.start_ticks)
			return error_new(ERROR_NOT_FOUND, "it has ended, and another process has its pid");
	}
	struct job *launch = recording->subject.awaits_exec && !recording->has_released_exec ? job : NULL;
	if (recording->env.options->sampler == RECORD_SAMPLER_PERF)
		TRY(perf_events_check(false));
	if (recording->has_no_agent)
		return connection_observe(conn, launch);
	TRY(connection_start(conn, launch, &recording->first_thread));
	if (conn->own_table_file_fd < 0)
		return NULL;
	/* Not on the event loop, since sealing the file waits for any write to it by the target. */
	return table_file_new(recording->env.unwinder, TAKE_FD(conn->own_table_file_fd), conn->table_file_size,
			      &recording->own_table_file);
}

static void on_traced(void *context)
{
	struct recording *recording = context;
	recording->has_released_exec = true;
	recording->attach->may_exec(recording->attach->context);
}

static void on_started(void *context, struct error *err, int64_t now_ns);
static const struct command_calls start_calls = {.run = run_start, .done = on_started, .notified = on_traced};

/* Takes err. If the process cannot be recorded without an agent either, the agent's refusal is the one reported. */
static void on_start_failed(struct recording *recording, struct error *err)
{
	if (recording->has_no_agent) {
		if (recording->agent_refusal && error_kind(err) != ERROR_BUSY) {
			error_free(err);
			err = TAKE(recording->agent_refusal);
		}
		recording_fail(recording, err);
		return;
	}
	bool awaits_exec = recording->subject.awaits_exec && !recording->has_released_exec;
	if (awaits_exec || !fallback_applies(recording->env.options, err)) {
		recording_fail(recording, err);
		return;
	}
	recording->agent_refusal = err;
	recording->has_no_agent = true;
	command_queue_push(recording->env.commands, &start_calls, recording);
}

static void connect_agent(struct recording *recording, const struct agent_connection *conn)
{
	struct collector_env *env = &recording->env;
	struct profd_link_v1 link = {.agent = (profd_agent_v1 *)(conn->image_addr + image_get()->events_offset),
				     .clock = (void *)(conn->image_addr + image_get()->clock_offset),
				     .stall_ns = conn->stall_ns};
	env->memory = conn->memory;
	env->clock_offset_ns = conn->clock_offset_ns;
	env->registry = registry_new(env->target, env->memory, &link);
	recording->socket_fd = conn->socket_fd;
}

static void on_started(void *context, struct error *err, int64_t now_ns)
{
	struct recording *recording = context;
	struct collector_env *env = &recording->env;
	struct sink *sink = &recording->sink;
	if (err) {
		on_start_failed(recording, err);
		return;
	}
	if (recording->agent_refusal && (err = fallback_check(recording->agent_refusal))) {
		recording_fail(recording, err);
		return;
	}
	if (recording->own_table_file) {
		table_file_unref(recording->table_file);
		recording->table_file = TAKE(recording->own_table_file);
	}
	struct agent_connection *conn = command_queue_borrow(env->commands);
	if (!recording->has_no_agent)
		connect_agent(recording, conn);
	env->ring_takes_all |= recording->has_no_agent;
	recording_set_phase(recording, RECORDING_MAPPING);
	env->began_ns = recording->state.began_ns = now_ns;
	recording->state.start_ticks = target_start_ticks(env->target);
	env->threads = threads_new(env->target);
	recording->identity = conn->identity;
	conn->identity = (struct identity){0};
	sink->row.hz = collector_delivered_hz(env->options, conn->use_trigger || env->ring_takes_all);
	sink->coverage =
		coverage_new(&(struct coverage_setup){.recording = sink->row.key,
						      .lease_ns = LEASE_NS,
						      .records_waits = env->options->clock == RECORD_CLOCK_WALL});
	sink->notes = notes_new(sink->row.key, coverage_now_ns(sink->coverage));
	recording->jit = jit_new(recording->services->event, env->target);
	env->scripts =
		scripts_new(&(struct scripts_setup){env->event, env->target, env->memory, on_progress, recording});
	start_maps_history(recording, conn->image_addr);
	maps_history_connect(env->maps, env->memory, recording->table_file, recording->jit);
	maps_history_want(env->maps, now_ns);
	start_collectors(recording, true, now_ns);
	recording_wake(recording);
}

void recording_start(struct recording *recording)
{
	const struct record_options *options = recording->env.options;
	struct error *err = shared_services_table_file(recording->services, &recording->table_file);
	if (err) {
		recording_fail(recording, err);
		return;
	}
	struct agent_connection *conn = command_queue_borrow(recording->env.commands);
	conn->is_go = recording->env.maps && exe_is_go(recording);
	conn->user_clock = options->clock == RECORD_CLOCK_USER || recording->env.splits_system_time;
	conn->use_trigger = options->clock == RECORD_CLOCK_USER && options->hz > clock_kernel_hz();
	conn->holds_entry = recording->subject.awaits_exec && options->heap_bytes;
	if (options->heap_bytes && options->sampler != RECORD_SAMPLER_AGENT)
		conn->fault_event = signalled_faults_event();
	conn->period_ns = NS_PER_S / options->hz;
	conn->stall_ns = options->stalls_ns;
	conn->budget_ppm = options->budget_ppm;
	conn->common_table_file_fd = table_file_fd(recording->table_file);
	conn->table_file_size = TABLE_FILE_BYTES;
	recording_set_phase(recording, RECORDING_STARTING);
	recording_run_command(recording, &start_calls);
}

static void on_sample(void *context, const struct ingested *sample)
{
	int64_t now_ns = clock_monotonic_ns();
	COLLECTORS_CALL(((struct recording *)context)->sink.collectors, sample, sample, now_ns);
}

static void on_other_record(void *context, const struct record *record)
{
	COLLECTORS_CALL(((struct recording *)context)->sink.collectors, record, record);
}

void recording_begin_to_run(struct recording *recording, int64_t now_ns)
{
	struct collector_env *env = &recording->env;
	env->is_go = exe_is_go(recording);
	struct ingest_setup setup = {
		.event = env->event,
		.storage = recording->services->storage,
		.unwinder = env->unwinder,
		.maps_history = env->maps,
		.jit = recording->jit,
		.scripts = env->scripts,
		.target = env->target,
		.clock_offset_ns = env->clock_offset_ns,
		.sample = on_sample,
		.other = on_other_record,
		.context = recording,
	};
	env->ingest = recording->sink.ingest = ingest_new(&setup);
	if (env->memory)
		env->channel = channel_new(env->event, env->memory, recording->socket_fd, ingest_records, env->ingest);
	row_describe(recording);
	recording_set_phase(recording, RECORDING_RUNNING);
	start_collectors(recording, false, now_ns);
	recording_put_row(recording, 0);
}

/* Only for a program that catches nearly every signal does it matter beforehand whether it is Go. */
static bool may_be_go(const struct recording_subject *subject)
{
	struct proc_status status;
	CLEANUP(error_free) struct error *err = proc_status(subject->proc_fd, 0, &status);
	return !err && !subject->awaits_exec && signals_nearly_all(status.caught | status.ignored);
}

static struct error *run_open(struct agent_connection *conn, UNUSED struct job *job, UNUSED void *context)
{
	return target_open(conn->target);
}

static void on_opened(void *context, struct error *err, int64_t now_ns)
{
	struct recording *recording = context;
	if (err) {
		recording_fail(recording, err);
		return;
	}
	start_maps_history(recording, 0);
	maps_history_want(recording->env.maps, now_ns);
}

struct recording *recording_new(struct shared_services *services, const struct attach_request *attach,
				const struct recording_subject *subject)
{
	static const struct command_calls opening = {.run = run_open, .done = on_opened};
	struct recording *recording = g_new(struct recording, 1);
	*recording = (struct recording){
		.services = services,
		.attach = attach,
		.subject = *subject,
		.env = {.event = services->event,
			.unwinder = services->unwinder,
			.linkage_worker = services->linkage_worker,
			.options = &attach->options,
			.sink = &recording->sink,
			.target = target_new(subject->pid, subject->proc_fd, &attach->caller),
			.perf = shared_services_perf(services, &attach->caller),
			.ring = subject->ring,
			.ring_takes_all = fallback_ring_has_kernel(&attach->options, &attach->caller),
			.is_new_program = subject->is_new_program,
			.is_launched = subject->awaits_exec,
			.commands = command_queue_new(services->event, &recording->conn, on_commands_done, recording),
			.main_fault_fd = &recording->conn.main_fault_fd,
			.first_thread = &recording->first_thread,
			.first_cpu_ns = subject->first_cpu_ns,
			.cpu_ns = subject->first_cpu_ns},
		.sink = {.storage = services->storage,
			 .env = &recording->env,
			 .options = &attach->options,
			 .row.key = (uint64_t)g_random_int() << 32 | g_random_int() | 1,
			 .wake = recording_wake,
			 .fail = recording_break,
			 .context = recording},
		.conn = CONNECTION_EMPTY,
		.has_no_agent = attach->options.sampler == RECORD_SAMPLER_PERF,
		.first_thread.trigger_fd = -1,
		.unblocked = g_array_new(FALSE, FALSE, sizeof(struct arm_order)),
	};
	recording->conn.target = recording->env.target;
	recording->env.splits_system_time =
		attach->options.kernel && !recording->env.ring_takes_all && !attach->options.stalls_only;
	if (attach->options.sampler == RECORD_SAMPLER_AGENT)
		g_strlcpy(recording->sink.ring_shortcoming, "--sampler auto would sample that with a perf ring",
			  sizeof(recording->sink.ring_shortcoming));
	if (!recording->has_no_agent && may_be_go(subject))
		recording_run_command(recording, &opening);
	else
		recording_start(recording);
	return recording;
}

void recording_free(struct recording *recording)
{
	struct collector_env *env = &recording->env;
	if (recording->state.phase == RECORDING_DONE)
		storage_forget_recording(recording->services->storage, recording->sink.row.key);
	command_queue_free(env->commands);
	threads_free(env->threads);
	registry_unref(env->registry);
	scripts_free(env->scripts);
	maps_history_free(env->maps);
	jit_free(recording->jit);
	table_file_unref(recording->table_file);
	connection_clear(&recording->conn);
	target_retire(env->target);
	coverage_free(recording->sink.coverage);
	notes_free(recording->sink.notes);
	identity_clear(&recording->identity);
	g_array_unref(recording->unblocked);
	fd_close(recording->first_thread.trigger_fd);
	error_free(recording->first_thread.refusal);
	error_free(recording->agent_refusal);
	error_free(recording->state.failure);
	g_free(recording->state.end_reason);
	program_clear(&recording->program);
	g_free(recording);
}
