/* Gets the agent running in a process. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/random.h>

#include "common/clock.h"
#include "daemon/agent/lease.h"
#include "daemon/inject/files.h"
#include "daemon/inject/image.h"
#include "daemon/inject/pick.h"
#include "daemon/inject/refusal.h"
#include "daemon/inject/session.h"
#include "daemon/inject/signals.h"
#include "daemon/inject/trigger.h"

#define EXEC_DEADLINE_NS (30 * NS_PER_S)
/* Of what is left under a limit, we take at most one part in this many. */
#define SHARE 4
#define MAX_ADDED_STACK_BYTES (64 * 1024 * 1024UL)
#define SMALL_ADDED_STACK_BYTES (256 * 1024UL)
#define COMPACT_ADDED_STACK_BYTES (64 * 1024UL)

/* Whether memory counts against a limit even while it is untouched. */
static bool is_charged_for_stacks(int live_fd, uint64_t address_space_limit)
{
	g_autofree char *overcommit = NULL;
	g_file_get_contents("/proc/sys/vm/overcommit_memory", &overcommit, NULL, NULL);
	return address_space_limit != UINT64_MAX || proc_limit(live_fd, "Max data size") != UINT64_MAX ||
	       !g_strcmp0(overcommit, "2\n");
}

static struct error *take_shares(struct agent_connection *conn, int live_fd, const struct proc_status *status)
{
	uint64_t timers = status->queued_signal_limit - MIN(status->queued_signals, status->queued_signal_limit);
	conn->max_slots = MIN(timers / SHARE / 2, SHARED_MAX_THREADS); /* A thread can have a trap timer as well. */
	if (!conn->max_slots)
		return error_new(ERROR_FULL,
				 "its user is near RLIMIT_SIGPENDING, which also limits timers; raise that limit");

	conn->stack_limit_bytes = proc_limit(live_fd, "Max stack size");
	const char *limit_name = "RLIMIT_AS";
	uint64_t limit = proc_limit(live_fd, "Max address space");
	uint64_t room = limit - MIN(status->size_bytes, limit);
	/* After mlockall, every new mapping is made resident, and counts as locked. */
	if (status->locked_bytes > status->size_bytes / 2 && status->uid) {
		uint64_t lock_limit = proc_limit(live_fd, "Max locked memory");
		if (lock_limit >= status->locked_bytes && lock_limit - status->locked_bytes < room) {
			room = lock_limit - status->locked_bytes;
			limit_name = "RLIMIT_MEMLOCK";
		}
	}
	conn->is_compact = status->locked_bytes || room / SHARE < 2 * conn->table_file_size;
	uint64_t need = image_get()->end_offset + agent_memory_size() +
			(conn->is_compact ? OWN_TABLE_FILE_BYTES : conn->table_file_size);
	if (need + (1 << 20) > room / SHARE)
		return error_new(ERROR_FULL, "it is within %" G_GUINT64_FORMAT " MiB of its %s; raise that limit",
				 room >> 20, limit_name);
	conn->stack_bytes_left = room / SHARE - need;
	conn->max_added_stack_bytes = conn->is_compact                        ? COMPACT_ADDED_STACK_BYTES
				      : is_charged_for_stacks(live_fd, limit) ? SMALL_ADDED_STACK_BYTES
									      : MAX_ADDED_STACK_BYTES;
	return NULL;
}

static struct error *choose_signal(struct agent_connection *conn)
{
	struct signal_use use;
	TRY(signals_find_use(target_proc_fd(conn->target), target_mem_fd(conn->target), &use));
	conn->signal = signals_choose(&use, conn->is_go, 0);
	return NULL;
}

static struct error *no_free_signal(void)
{
	return error_new(ERROR_UNSUPPORTED, "it handles or waits for every signal that profd could use");
}

static struct error *exec_intervened(void)
{
	return error_new(ERROR_BUSY, "it called exec during the attach");
}

static struct error *inspect_image(struct agent_connection *conn, struct maps **maps)
{
	CLEANUP(fd_close) int live_fd = -1;
	TRY(proc_open_live(target_proc_fd(conn->target), &live_fd));
	struct proc_status status;
	TRY(proc_status(live_fd, 0, &status));
	TRY(target_read_maps(conn->target, maps));
	TRY(lease_check(*maps, target_mem_fd(conn->target), target_status(conn->target)->ns_pid));
	TRY(refusal_if_valgrind(*maps));
	TRY(stub_find_site(*maps, target_mem_fd(conn->target), &conn->site));
	TRY(take_shares(conn, live_fd, &status));
	identity_read(conn->target, &conn->identity);
	conn->image_addr = image_find(*maps);
	TRY(choose_signal(conn));
	return conn->signal || conn->image_addr ? NULL : no_free_signal();
}

/* All that can be learnt without stopping a thread. What was read across an exec is no reason to refuse. */
static struct error *inspect_process(struct agent_connection *conn, struct maps **maps)
{
	CLEANUP(error_free) struct error *err = inspect_image(conn, maps);
	if (err && target_is_gone(conn->target))
		return exec_intervened();
	return TAKE(err);
}

static struct error *prepare(struct agent_connection *conn, struct maps **maps)
{
	TRY(inspect_process(conn, maps));
	program_traits_update(&conn->program, conn->target, *maps);
	return files_prepare(conn);
}

struct error *connection_foresee(struct agent_connection *conn)
{
	CLEANUP(maps_free) struct maps *maps = NULL;
	return inspect_process(conn, &maps);
}

/* A forked child has its parent's handler and socket, and a dead daemon can have left anything. */
static struct error *clear_leftovers(struct agent_connection *conn, struct tracee *tracee)
{
	uint64_t session;
	TRY(session_read(conn, tracee, &session));
	if (session) {
		CLEANUP(error_free) struct error *err = session_stop(conn, tracee, conn->denied);
		if (err && error_kind(err) == ERROR_BUSY)
			return error_new(ERROR_BUSY, "a thread is still finishing an earlier injection; try again");
		TRY(TAKE(err));
		TRY(choose_signal(conn));
	}
	return conn->signal ? NULL : no_free_signal();
}

static struct error *start_agent(struct agent_connection *conn, struct tracee *tracee, int image_fd, bool is_at_exec)
{
	TRY(files_connect(conn, tracee, image_fd));
	connection_set_allowed(conn, false);
	struct agent_command command = {
		.op = AGENT_START,
		.signal = conn->signal,
		.clock = conn->user_clock ? 1 : 2,
		.table_file_size = conn->table_file_size,
		.vdso_clock = conn->site.clock_function,
		/* A program that drops its vDSO does so as it starts, or is a loader itself, as valgrind is. */
		.may_call_vdso = !is_at_exec && conn->program.has_loader,
		.has_protection_keys = cpu_has_protection_keys(),
	};
	int64_t before_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
	TRY(session_run(conn, tracee, &command));
	if (command.now_ns < before_ns || command.now_ns > clock_monotonic_ns())
		conn->clock_offset_ns = CLAMP(command.now_ns, 0, INT64_MAX / 2) - before_ns;
	connection_renew_lease(conn);
	stub_publish_agent_address(tracee, &conn->site, conn->image_addr + image_get()->events_offset);
	return NULL;
}

/* If so, it is armed only once it has run for a while, or its first tick would meet a stack that nobody has checked. */
static bool may_set_up_signal_stack(const struct program_traits *program)
{
	return !program->has_loader || (program->calls_sigaltstack && !program->python_size);
}

static struct error *inject(struct agent_connection *conn, struct tracee *tracee, const struct maps *maps,
			    bool is_at_exec, struct arm_order *first)
{
	if (target_is_gone(conn->target))
		return exec_intervened();
	TRY(session_admit(conn, tracee, CALLS_CORE | CALLS_SETUP, &conn->denied));
	int image_fd = -1;
	TRY(conn->image_addr ? clear_leftovers(conn, tracee)
			     : image_load(tracee, conn->site.name_addr, &conn->image_addr, &image_fd));
	conn->use_trigger &= conn->signal == SIGURG;
	struct error *err = start_agent(conn, tracee, image_fd, is_at_exec);
	if (err) {
		error_free(session_stop(conn, tracee, conn->denied));
		return err;
	}
	if (conn->holds_entry && !(conn->denied & CALLS_HOOKS))
		error_free(session_run(
			conn, tracee,
			&(struct agent_command){.op = AGENT_HOLD_ENTRY, .thread_sp = cpu_sp(&tracee->saved_regs)}));
	first->tid = tracee->tid;
	if (!is_at_exec || !may_set_up_signal_stack(&conn->program))
		session_arm(conn, tracee, maps, conn->denied, first);
	return NULL;
}

static struct error *hold_after_exec(struct tracer *tracer, struct job *launch, struct tracee *ret)
{
	pid_t pid = tracer_pid(tracer);
	TRY(tracer_seize(tracer, pid));
	job_notify(launch);
	int64_t deadline_ns = clock_monotonic_ns() + EXEC_DEADLINE_NS;
	for (;;) {
		struct stop stop = tracer_wait(tracer, pid, deadline_ns);
		if (stop.kind == STOP_EXEC)
			return tracee_hold(tracer, stop, ret);
		if (stop.kind == STOP_GONE)
			return error_new(ERROR_GONE, "it ended before it ran the command");
		if (stop.kind == STOP_TIMEOUT)
			return error_new(ERROR_FAILED, "it did not run the command within 30 s");
		ptrace(PTRACE_CONT, pid, 0, stop.signal);
	}
}

/* Takes err. Losing a thread of a process that lives on is no reason to give up. */
static struct error *explain_loss(const struct agent_connection *conn, struct error *err)
{
	if (!err || error_kind(err) != ERROR_GONE)
		return err;
	/* While another thread's exec replaces the main one, that shows as a zombie, but not as the only thread. */
	struct proc_status status;
	CLEANUP(error_free) struct error *exited = proc_status(target_proc_fd(conn->target), 0, &status);
	if (exited || (!status.size_bytes && status.threads == 1))
		return err;
	error_free(err);
	return error_new(ERROR_BUSY, "a thread ended or called exec during the attach; try again");
}

static struct error *hold_running(struct agent_connection *conn, struct tracer *tracer, struct maps **maps,
				  struct tracee *ret)
{
	TRY(target_open(conn->target));
	TRY(refusal_check(conn->target));
	TRY(prepare(conn, maps));
	stub_prepare_site(&conn->site, target_mem_fd(conn->target));
	return pick_thread(tracer, &(struct pick){.is_go = conn->is_go}, ret);
}

struct error *connection_start(struct agent_connection *conn, struct job *launch, struct arm_order *first)
{
	*first = (struct arm_order){.trigger_fd = -1};
	/* Two daemons must not use the stub at once, and neither holds a lease yet. */
	CLEANUP(fd_close) int lock_fd = proc_open_file(target_proc_fd(conn->target), 0, ".", O_RDONLY);
	if (lock_fd >= 0 && flock(lock_fd, LOCK_EX | LOCK_NB))
		return error_new(ERROR_BUSY, "another profd is attaching to it");
	if (getrandom(&conn->session, sizeof(conn->session), 0) < 0)
		return error_from_errno(errno, "get random bytes");
	CLEANUP(fd_close) int clock_fd = conn->use_trigger ? trigger_open_trial(trigger_clock(conn->period_ns)) : -1;
	CLEANUP(fd_close) int fault_fd = conn->fault_event.size ? trigger_open_trial(conn->fault_event) : -1;
	conn->use_trigger = clock_fd >= 0;
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	TRY(tracer_new(conn->target, &tracer));

	CLEANUP(maps_free) struct maps *maps = NULL;
	struct tracee tracee = {0};
	struct error *err = NULL;
	if (launch) {
		TRY(hold_after_exec(tracer, launch, &tracee));
		err = prepare(conn, &maps);
	} else {
		TRY(explain_loss(conn, hold_running(conn, tracer, &maps, &tracee)));
	}
	return explain_loss(conn, tracee_finish(&tracee, err ? err : inject(conn, &tracee, maps, launch, first)));
}

static struct error *identify(struct agent_connection *conn)
{
	TRY(target_open(conn->target));
	TRY(refusal_if_32_bit(conn->target));
	identity_clear(&conn->identity);
	identity_read(conn->target, &conn->identity);
	return target_is_gone(conn->target) ? exec_intervened() : NULL;
}

/* A launched command is stopped at its exec, so that even the shortest is identified. */
struct error *connection_observe(struct agent_connection *conn, struct job *launch)
{
	if (!launch)
		return identify(conn);
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	TRY(tracer_new(conn->target, &tracer));
	struct tracee tracee = {0};
	TRY(hold_after_exec(tracer, launch, &tracee));
	return explain_loss(conn, tracee_finish(&tracee, identify(conn)));
}
