/* Keeps a started agent working, and stops it. */
#include "daemon/inject/connection.h"

#include <signal.h>
#include <sys/ptrace.h>

#include "common/clock.h"
#include "daemon/inject/pick.h"
#include "daemon/inject/session.h"
#include "daemon/inject/signal_stacks.h"
#include "daemon/inject/signals.h"
#include "daemon/job/job.h"

#define STOP_TIMEOUT_NS (2 * NS_PER_S)
#define TICK_TIMEOUT_NS (25 * NS_PER_MS)

void connection_clear(struct agent_connection *conn)
{
	if (conn->memory) {
		/* An agent that could not be reached goes at its next tick, and leaves the process free for another
		 * daemon. */
		agent_request_stop(conn->memory);
		agent_give_up_on_added_stacks(conn->memory);
		agent_end_lease(conn->memory);
		agent_memory_unref(conn->memory);
	}
	job_close(conn->socket_fd); /* The target can have put any descriptor in flight. */
	fd_close(conn->own_table_file_fd);
	fd_close(conn->shared_fd);
	fd_close(conn->main_fault_fd);
	identity_clear(&conn->identity);
	program_traits_clear(&conn->program);
	g_clear_pointer(&conn->slot_stacks, g_array_unref);
	*conn = CONNECTION_EMPTY;
}

void connection_renew_lease(struct agent_connection *conn)
{
	agent_renew_lease(conn->memory, conn->clock_offset_ns);
}

bool connection_will_probe(const struct agent_connection *conn, bool grace_is_over)
{
	/* Go's stacks are all in its heap, and no filter that Go runs under can forbid the call that probes. */
	return (grace_is_over || conn->is_go) && !conn->has_unread_filter && !(conn->denied & CALLS_PROBE);
}

void connection_set_allowed(struct agent_connection *conn, bool grace_is_over)
{
	uint32_t may = conn->has_unread_filter ? 0 : ~conn->denied, allow = 0;
	allow |= may & CALLS_CORE ? ALLOW_TIMERS : 0;
	allow |= may & CALLS_SOCKET ? ALLOW_CLOSE_SOCKET : 0;
	allow |= may & CALLS_HOOKS && may & CALLS_PROBE ? ALLOW_UNHOOK : 0;
	allow |= connection_will_probe(conn, grace_is_over) ? ALLOW_PROBE : 0;
	allow |= may & CALLS_PROBE ? ALLOW_EARLY_PROBE : 0;
	allow |= grace_is_over && may & CALLS_SOCKET && conn->socket_fd >= 0 ? ALLOW_SEND : 0;
	allow |= grace_is_over && may & CALLS_CORE ? ALLOW_ROUTINE_CALLS : 0;
	allow |= grace_is_over && may & CALLS_URING && conn->catches_nothing ? ALLOW_URING : 0;
	agent_set_allowed(conn->memory, allow);
}

static struct error *hold_any(struct agent_connection *conn, struct tracer *tracer, struct tracee *tracee,
			      uint32_t *denied)
{
	TRY(pick_thread(tracer, &(struct pick){.is_go = conn->is_go}, tracee));
	return session_resume(conn, tracee, CALLS_CORE, denied);
}

static int signal_after_check(struct agent_connection *conn, struct signal_use *use, enum agent_disposition disposition)
{
	bool singled_out = use->singled_out & SIGNAL_BIT(conn->signal);
	if (conn->is_go && conn->signal != SIGURG && !singled_out)
		return conn->signal;
	/* A mere reset is mended in place: on a real-time signal, the next reset would kill. */
	if (disposition != DISPOSITION_THEIRS && !singled_out && !conn->is_go)
		return conn->signal;
	conn->signals_lost |= SIGNAL_BIT(conn->signal);
	return signals_choose(use, conn->is_go, conn->signals_lost);
}

static struct error *repair_held(struct agent_connection *conn, struct tracee *tracee, struct signal_use *use,
				 bool *disarmed)
{
	struct agent_command command = {.op = AGENT_CHECK};
	TRY(session_run(conn, tracee, &command));
	int signal = signal_after_check(conn, use, command.disposition);
	if (signal == conn->signal && command.disposition == DISPOSITION_OURS)
		return NULL;
	TRY(session_run(conn, tracee, &(struct agent_command){.op = AGENT_SET_SIGNAL, .signal = signal}));
	*disarmed = true;
	if (!signal)
		return error_new(ERROR_UNSUPPORTED, "it has taken every signal that profd could use");
	conn->signal = signal;
	conn->use_trigger &= signal == SIGURG;
	return NULL;
}

static void block_again(struct agent_connection *conn, struct tracer *tracer, const struct arm_order *order, int signal)
{
	struct tracee tracee;
	struct error *err = pick_thread(tracer, &(struct pick){.tids = &order->tid, .tid_count = 1}, &tracee);
	uint64_t mask = order->mask_left | SIGNAL_BIT(signal);
	if (!err && tracee.saved_mask == order->mask_left && !target_is_gone(conn->target) &&
	    !ptrace(PTRACE_SETSIGMASK, order->tid, sizeof(mask), &mask))
		tracee.status.blocked = mask;
	error_free(tracee_finish(&tracee, err));
}

static void block_all_again(struct agent_connection *conn, struct tracer *tracer, const struct arm_order *unblocked,
			    size_t count, int signal)
{
	int64_t deadline_ns = clock_monotonic_ns() + STOP_TIMEOUT_NS;
	for (size_t i = 0; i < count && clock_monotonic_ns() < deadline_ns; i++) {
		tracer_let_all_go(tracer);
		block_again(conn, tracer, &unblocked[i], signal);
	}
}

struct error *connection_repair(struct agent_connection *conn, const struct arm_order *unblocked, size_t count,
				bool *disarmed)
{
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	TRY(tracer_new(conn->target, &tracer));
	struct signal_use use;
	TRY(signals_find_use(target_proc_fd(conn->target), target_mem_fd(conn->target), &use));
	struct tracee tracee;
	uint32_t denied;
	int old_signal = conn->signal;
	struct error *err = hold_any(conn, tracer, &tracee, &denied);
	err = tracee_finish(&tracee, err ? err : repair_held(conn, &tracee, &use, disarmed));
	/* It is the program's now, and must not reach the threads that had blocked it. */
	if (conn->signal != old_signal)
		block_all_again(conn, tracer, unblocked, count, old_signal);
	return err;
}

void connection_check_filters(struct agent_connection *conn, const pid_t *tids, size_t count)
{
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	struct error *err = tracer_new(conn->target, &tracer);
	for (size_t i = 0; !err && i < count; i++) {
		struct tracee tracee;
		uint32_t denied = 0;
		tracer_let_all_go(tracer);
		err = pick_thread(tracer, &(struct pick){.tids = &tids[i], .tid_count = 1, .is_go = conn->is_go},
				  &tracee);
		err = tracee_finish(&tracee, err ? err : session_admit(conn, &tracee, 0, &denied));
		conn->denied |= denied;
		if (err && error_kind(err) == ERROR_GONE)
			g_clear_pointer(&err, error_free);
	}
	conn->has_unread_filter = err;
	error_free(err);
}

static struct error *hook_held(struct agent_connection *conn, struct tracee *tracee, struct heap_patch *patches,
			       size_t count)
{
	uint32_t denied;
	TRY(session_resume(conn, tracee, CALLS_CORE | CALLS_SETUP | CALLS_HOOKS | CALLS_PROBE, &denied));
	/* Even with no patches: hooks that an earlier recording could not take out come back to life. */
	for (size_t done = 0; !done || done < count; done += HEAP_PATCHES_AT_ONCE) {
		size_t now = MIN(count - done, HEAP_PATCHES_AT_ONCE);
		agent_heap_put_patches(conn->memory, patches + done, now);
		TRY(session_run(conn, tracee, &(struct agent_command){.op = AGENT_HOOK, .patch_count = now}));
		agent_heap_get_results(conn->memory, patches + done, now);
	}
	return NULL;
}

struct error *connection_hook(struct agent_connection *conn, struct heap_patch *patches, size_t count)
{
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	TRY(tracer_new(conn->target, &tracer));
	struct tracee tracee;
	TRY(pick_thread(tracer, &(struct pick){.is_go = conn->is_go}, &tracee));
	return tracee_finish(&tracee, hook_held(conn, &tracee, patches, count));
}

/* A thread that is using CPU sees the request at its next tick, and then none needs stopping. */
static void await_tick(struct agent_connection *conn)
{
	clockid_t clock;
	if (clock_getcpuclockid(target_pid(conn->target), &clock))
		return;
	int64_t start_ns = clock_monotonic_ns(), cpu_ns = clock_read_ns(clock);
	while (!agent_has_stopped(conn->memory)) {
		int64_t waited_ns = clock_monotonic_ns() - start_ns;
		if (waited_ns > TICK_TIMEOUT_NS || (waited_ns > 5 * NS_PER_MS && clock_read_ns(clock) == cpu_ns))
			return;
		g_usleep(1000);
	}
}

static struct error *stop_by_command(struct agent_connection *conn, struct tracer *tracer)
{
	for (int64_t deadline_ns = clock_monotonic_ns() + STOP_TIMEOUT_NS; !agent_has_stopped(conn->memory);
	     g_usleep(2000)) {
		struct tracee tracee;
		uint32_t denied;
		struct error *err = hold_any(conn, tracer, &tracee, &denied);
		err = tracee_finish(&tracee,
				    err ? err
					: session_stop(conn, &tracee,
						       conn->has_unread_filter ? UINT32_MAX : denied | conn->denied));
		if (!err || (error_kind(err) != ERROR_BUSY && error_kind(err) != ERROR_GONE) ||
		    target_is_gone(conn->target) || clock_monotonic_ns() > deadline_ns)
			return err;
		error_free(err);
	}
	return NULL;
}

struct error *connection_stop(struct agent_connection *conn, const struct arm_order *unblocked, size_t count)
{
	agent_request_stop(conn->memory);
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	TRY(tracer_new(conn->target, &tracer));
	signal_stacks_remove_added(conn, tracer);
	agent_give_up_on_added_stacks(conn->memory);
	await_tick(conn);
	TRY(stop_by_command(conn, tracer));
	block_all_again(conn, tracer, unblocked, count, conn->signal);
	return NULL;
}
