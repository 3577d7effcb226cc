/* Runs the agent's commands in a held thread. */
#include "daemon/inject/session.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "daemon/inject/image.h"
#include "daemon/inject/kernel_bugs.h"
#include "daemon/inject/refusal.h"
#include "daemon/inject/signal_stacks.h"
#include "daemon/inject/signals.h"
#include "daemon/inject/stack_bounds.h"
#include "daemon/inject/trigger.h"

#define GET_SYSCALL_USER_DISPATCH 0x4211

/* Kernels before 6.4 cannot say; there the first injected call finds out, and is undone. */
static bool dispatches_own_calls(pid_t tid)
{
	uint64_t config[4] = {0};
	return !syscall(SYS_ptrace, GET_SYSCALL_USER_DISPATCH, tid, sizeof(config), config) && config[0];
}

struct error *session_admit(struct agent_connection *conn, struct tracee *tracee, uint32_t needed, uint32_t *denied)
{
	TRY(access_check_thread(target_caller(conn->target), target_proc_fd(conn->target), tracee->tid));
	if (tracee->status.has_shadow_stack)
		return error_new(ERROR_UNSUPPORTED,
				 "it runs with a shadow stack, under which profd's agent is untested");
	if (dispatches_own_calls(tracee->tid))
		return error_new(ERROR_UNSUPPORTED, "it intercepts its own system calls (syscall user dispatch), so it "
						    "cannot run the agent's");
	struct seccomp_verdict verdict = {0};
	if (tracee->status.seccomp_mode)
		TRY(seccomp_check(tracee->tid, cpu_calls, cpu_call_count, &verdict));
	TRY(refusal_if_filtered(&verdict, needed));
	*denied = verdict.denied_groups;
	TRY(stub_follow_vdso(&conn->site, conn->target, conn->image_addr));
	tracee->stub_addr = conn->site.stub_addr;
	tracee->has_trigger = conn->use_trigger || conn->fault_event.size;
	tracee->completion_signal = *denied & CALLS_COMPLETION_SIGNAL ? 0 : signals_ignored_by(&tracee->status);
	return NULL;
}

struct error *session_read(const struct agent_connection *conn, const struct tracee *tracee, uint64_t *ret)
{
	uint64_t mailbox_addr = conn->image_addr + image_get()->mailbox_offset;
	/* Through the thread, which shows that the thread itself runs in the image that has the agent. */
	errno = 0;
	*ret = ptrace(PTRACE_PEEKDATA, tracee->tid, mailbox_addr + offsetof(struct agent_mailbox, session), 0);
	return errno ? error_from_errno(errno, "read its memory") : NULL;
}

struct error *session_resume(struct agent_connection *conn, struct tracee *tracee, uint32_t needed, uint32_t *denied)
{
	uint64_t session = 0;
	error_free(session_read(conn, tracee, &session));
	if (session != conn->session)
		return error_new(ERROR_GONE, "the agent is no longer there");
	return session_admit(conn, tracee, needed, denied);
}

struct error *session_run(struct agent_connection *conn, struct tracee *tracee, struct agent_command *command)
{
	const struct image *image = image_get();
	uint64_t mailbox_addr = conn->image_addr + image->mailbox_offset;
	/* First, as it may find that an earlier command is still using the mailbox. */
	TRY(tracee_prepare(tracee));
	tracee_last_call(tracee, command->last_call);
	TRY(tracee_write(tracee, mailbox_addr, command, sizeof(*command)));
	TRY(tracee_run_agent(tracee, conn->image_addr + image->entry_offset));
	TRY(tracee_read(tracee, mailbox_addr, command, sizeof(*command)));
	if (command->error == ESHUTDOWN)
		return error_new(ERROR_GONE, "the agent has stopped");
	if (command->error == EAGAIN)
		return error_new(ERROR_FULL, "its user has reached RLIMIT_SIGPENDING, which also limits timers");
	if (command->error)
		return error_from_errno(command->error, "%.*s in the target", (int)sizeof(command->failed_call),
					command->failed_call);
	return NULL;
}

struct error *session_stop(struct agent_connection *conn, struct tracee *tracee, uint32_t denied)
{
	struct agent_command command = {
		.op = AGENT_STOP,
		.use_socket = !(denied & CALLS_SOCKET),
		.may_remove_stack = !(denied & CALLS_SETUP),
		.may_unhook = !(denied & (CALLS_HOOKS | CALLS_PROBE)),
	};
	return session_run(conn, tracee, &command);
}

void session_fail_order(struct arm_order *order, struct error *err)
{
	bool passing = error_kind(err) == ERROR_BUSY || error_kind(err) == ERROR_GONE;
	order->result = passing ? ARM_LATER : ARM_REFUSED;
	fd_close(TAKE_FD(order->trigger_fd));
	error_free(order->refusal);
	order->refusal = err;
}

static struct error *run_arm(struct agent_connection *conn, struct tracee *tracee, const struct maps *maps,
			     struct arm_order *order)
{
	if (!conn->use_trigger && tracee->tid != target_pid(conn->target))
		TRY(kernel_bugs_check_thread_timers());
	struct stack_bounds stack = stack_bounds_of_thread(conn, maps, tracee->tid, cpu_sp(&tracee->saved_regs),
							   cpu_thread_pointer(&tracee->saved_regs));
	TRY(signal_stacks_arm(conn, tracee, maps, order->slot, stack));
	if (conn->fault_event.size && tracee->tid == target_pid(conn->target))
		fd_close(atomic_exchange(
			&conn->main_fault_fd,
			target_keep_fd(conn->target, trigger_open_held(conn->fault_event, tracee, SIGURG))));
	if (!conn->use_trigger)
		return NULL;
	order->trigger_fd =
		target_keep_fd(conn->target, trigger_open_held(trigger_clock(conn->period_ns), tracee, conn->signal));
	if (order->trigger_fd < 0)
		return error_from_errno(errno, "open a perf event");
	agent_slot_set_trigger(conn->memory, order->slot, order->trigger_fd);
	return NULL;
}

void session_arm(struct agent_connection *conn, struct tracee *tracee, const struct maps *maps, uint32_t denied,
		 struct arm_order *order)
{
	uint64_t our_bit = SIGNAL_BIT(conn->signal), mask = tracee->saved_mask;
	/* There it is the agent that has blocked the signal, as it does during a tick. */
	if (mask & our_bit && cpu_pc(&tracee->saved_regs) - conn->image_addr < image_get()->end_offset) {
		order->result = ARM_LATER;
		return;
	}
	if (mask & our_bit && !signals_nearly_all(mask)) {
		order->result = ARM_SIGNAL_TAKEN;
		return;
	}
	if (denied & ~conn->denied) {
		conn->denied |= denied;
		connection_set_allowed(conn, false);
	}

	/* First, or our death would leave it a running timer whose ticks wait for its next ppoll or sigwait. */
	struct error *err = tracee_set_saved_mask(tracee, mask & ~our_bit) ?: run_arm(conn, tracee, maps, order);
	if (err) {
		error_free(tracee_set_saved_mask(tracee, mask));
		session_fail_order(order, err);
		return;
	}
	order->mask_left = mask & our_bit ? tracee->saved_mask : 0;
	order->seccomp_filters = tracee->status.seccomp_filters;
	order->armed_ns = clock_monotonic_ns();
	order->result = ARM_DONE;
}
