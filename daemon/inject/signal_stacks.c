/* Arms a held thread on a stack that is safe for its ticks, and remembers each thread's. */
#include "daemon/inject/signal_stacks.h"

#include "common/clock.h"
#include "daemon/inject/image.h"
#include "daemon/inject/pick.h"
#include "daemon/inject/session.h"
#include "daemon/inject/signals.h"
#include "daemon/inject/stack_rule.h"

#define MIN_ADDED_BYTES (256 * 1024UL)
#define REMOVAL_TIMEOUT_NS (2 * NS_PER_S)
#define TICKS_TIMEOUT_NS (100 * NS_PER_MS)
#define MAX_ROUNDS 3
#define PASSING_REFUSALS 3

/* What the daemon knows of the thread in one slot. */
struct slot_stack {
	pid_t tid;
	struct signal_stack own_stack;
	uint32_t past_reasons, refusals;
};

static struct slot_stack *claim_slot(struct agent_connection *conn, uint32_t slot, pid_t tid)
{
	if (!conn->slot_stacks)
		conn->slot_stacks = g_array_new(FALSE, TRUE, sizeof(struct slot_stack));
	g_array_set_size(conn->slot_stacks, MAX(conn->slot_stacks->len, slot + 1));
	struct slot_stack *known = &g_array_index(conn->slot_stacks, struct slot_stack, slot);
	if (known->tid == tid)
		known->past_reasons |= agent_slot_status(conn->memory, slot).rearm_reasons;
	else
		*known = (struct slot_stack){.tid = tid};
	return known;
}

/* Returns whether a living thread has a part of the same stack. Such threads lose their ticks too. */
static bool disarm_sharers(const struct agent_connection *conn, const struct slot_stack *thread)
{
	bool any = false;
	const struct signal_stack *own = &thread->own_stack;
	for (uint32_t slot = 0; slot < conn->slot_stacks->len; slot++) {
		const struct slot_stack *other = &g_array_index(conn->slot_stacks, struct slot_stack, slot);
		if (other == thread || other->own_stack.addr >= own->addr + own->size ||
		    other->own_stack.addr + other->own_stack.size <= own->addr ||
		    proc_runtime_ns(target_proc_fd(conn->target), other->tid) < 0)
			continue;
		agent_slot_request_rearming(conn->memory, slot);
		any = true;
	}
	return any;
}

static bool is_writable(const struct maps *maps, const struct signal_stack *stack)
{
	/* Some programs count a guard page at the far end as a part of the stack. */
	uint64_t end = stack->addr + stack->size;
	for (uint64_t at = end - MIN(stack->size, cpu_signal_frame_bytes() + TICK_STACK_BYTES); at < end;) {
		const struct mapping *mapping = maps_find(maps, at);
		if (!mapping || !mapping->writable)
			return false;
		at = mapping->end;
	}
	return true;
}

/* The frame of the last signal is still at the top. */
static bool was_nearly_full(const struct agent_connection *conn, const struct maps *maps,
			    const struct signal_stack *stack)
{
	size_t size = MIN(stack->size / 2, cpu_signal_frame_bytes() + signal_stack_margin(stack)) & ~7UL;
	g_autofree uint64_t *words = g_malloc0(size);
	target_read(conn->target, (stack->addr + 7) & ~7UL, words, size);
	bool is_written = false;
	for (size_t i = 0; i < size / 8; i++)
		is_written |= words[i] != 0;
	if (!is_written)
		return false;
	size = MIN(stack->size, cpu_signal_frame_bytes()) & ~7UL;
	g_autofree uint64_t *top = g_malloc0(size);
	target_read(conn->target, (stack->addr + stack->size - size) & ~7UL, top, size);
	const struct mapping *restorer = maps_find(maps, cpu_find_signal_restorer(top, size / 8, stack));
	return restorer && !strstr(restorer->path, IMAGE_NAME_PREFIX);
}

static struct stack_plan decide(struct agent_connection *conn, const struct maps *maps, struct slot_stack *thread,
				struct stack_facts *facts)
{
	thread->own_stack = facts->setup.own_stack;
	if (thread->own_stack.size) {
		facts->is_writable = is_writable(maps, &thread->own_stack);
		facts->is_shared = disarm_sharers(conn, thread);
		facts->was_nearly_full =
			facts->setup.handlers & (HANDLERS_CRASH_UNMASKED | HANDLERS_ORDINARY_UNMASKED) &&
			was_nearly_full(conn, maps, &thread->own_stack);
	}
	return stack_rule_decide(facts);
}

/* The size of the thread's own stack, so that any handler fits that does so there. */
static uint64_t added_size(const struct agent_connection *conn, struct stack_bounds thread_stack)
{
	uint64_t size = MIN(MAX(thread_stack.end - thread_stack.start, MIN_ADDED_BYTES), conn->max_added_stack_bytes);
	return size - size % MIN(MIN_ADDED_BYTES, conn->max_added_stack_bytes);
}

static struct error *run_plan(struct agent_connection *conn, struct tracee *tracee, const struct stack_facts *facts,
			      const struct stack_plan *plan, struct agent_command *command)
{
	command->op = AGENT_ARM;
	command->use_timer = !conn->use_trigger && !plan->refusal;
	/* Go catches every signal, and a thread of Go's is stopped twice for each call. Its ticks review them. */
	command->signals_to_review = conn->is_go ? 0 : tracee->status.caught;
	command->trusted_start = conn->program.python_start;
	command->trusted_size = conn->program.python_size;
	command->setup = facts->setup;
	command->thread_sp = facts->sp;
	command->added_stack_size = plan->adds_stack ? added_size(conn, facts->thread_stack) : 0;
	command->needs_signal_stack = plan->needs_signal_stack;
	command->may_map_stack = conn->stack_bytes_left >= command->added_stack_size;
	TRY(session_run(conn, tracee, command));
	if (command->mapped_stack)
		conn->stack_bytes_left -= MIN(command->added_stack_size, conn->stack_bytes_left);
	conn->handler_kinds = command->setup.handlers;
	return NULL;
}

struct error *signal_stacks_arm(struct agent_connection *conn, struct tracee *tracee, const struct maps *maps,
				uint32_t slot, struct stack_bounds thread_stack)
{
	struct slot_stack *thread = claim_slot(conn, slot, tracee->tid);
	conn->program.calls_sigaltstack |= conn->is_go;
	/* The first round guesses the setup, which is right for most threads and saves them a stop. */
	struct stack_facts facts = {
		.program = &conn->program,
		.setup = {thread->own_stack, conn->handler_kinds},
		.thread_stack = thread_stack,
		.sp = cpu_sp(&tracee->saved_regs),
		.signal_frame_bytes = cpu_signal_frame_bytes(),
		.past_reasons = thread->past_reasons,
	};
	for (int round = 0; round < MAX_ROUNDS; round++) {
		struct stack_plan plan = decide(conn, maps, thread, &facts);
		/* Unblocking the signal there would let ticks into a handler that was taken to be safe from them. */
		bool is_in_masked_handler = tracee->status.blocked & SIGNAL_BIT(conn->signal) &&
					    facts.sp - thread->own_stack.addr < thread->own_stack.size;
		if (is_in_masked_handler)
			plan.refusal = "it is in a handler that blocks the signal";
		struct agent_command command = {.slot = slot};
		agent_slot_assign(conn->memory, slot, tracee->status.ns_tid, thread_stack);
		TRY(run_plan(conn, tracee, &facts, &plan, &command));
		facts.setup = command.setup;
		if (command.setup_differs)
			continue;
		thread->refusals = plan.refusal ? thread->refusals + !is_in_masked_handler : 0;
		if (!plan.refusal)
			return NULL;
		return error_new(thread->refusals > PASSING_REFUSALS ? ERROR_UNSUPPORTED : ERROR_BUSY,
				 "profd sends it no signal, since %s", plan.refusal);
	}
	return error_new(ERROR_BUSY, "it keeps changing its signal handlers");
}

static struct error *remove_from_held(struct agent_connection *conn, struct tracee *tracee, uint32_t slot)
{
	uint32_t denied;
	TRY(session_resume(conn, tracee, CALLS_CORE | CALLS_SETUP, &denied));
	return session_run(conn, tracee, &(struct agent_command){.op = AGENT_DISARM, .slot = slot});
}

static bool is_running(const struct agent_connection *conn, pid_t tid)
{
	struct proc_call call;
	CLEANUP(error_free) struct error *err = proc_call(target_proc_fd(conn->target), tid, &call);
	return !err && call.running;
}

/* Returns whether a thread that is using CPU still has its stack. */
static bool remove_from_each(struct agent_connection *conn, struct tracer *tracer, bool is_last_try,
			     int64_t deadline_ns)
{
	bool any_running = false;
	for (uint32_t slot = 0; slot < conn->slot_stacks->len; slot++) {
		if (agent_has_stopped(conn->memory) || clock_monotonic_ns() > deadline_ns)
			return false;
		if (!agent_slot_status(conn->memory, slot).has_added_stack)
			continue;
		const pid_t *tid = &g_array_index(conn->slot_stacks, struct slot_stack, slot).tid;
		/* A stop can restart a sleeping thread's timeout. That is worth it only if the program can see the
		 * stack. */
		bool may_wait = is_last_try && (conn->program.calls_sigaltstack || is_running(conn, *tid));
		struct tracee tracee;
		tracer_let_all_go(tracer);
		struct error *err = pick_thread(tracer, &(struct pick){tid, 1, conn->is_go, !may_wait}, &tracee);
		err = tracee_finish(&tracee, err ?: remove_from_held(conn, &tracee, slot));
		any_running |= err && is_running(conn, *tid);
		error_free(err);
	}
	return any_running;
}

void signal_stacks_remove_added(struct agent_connection *conn, struct tracer *tracer)
{
	/* A lone thread loses its stack in the tick or the command that stops the agent. */
	struct proc_status status;
	CLEANUP(error_free) struct error *gone = proc_status(target_proc_fd(conn->target), 0, &status);
	if (gone || status.threads == 1 || !conn->slot_stacks)
		return;
	/* A running thread gives its stack up at its next tick. Perf events have been closed by now, and send none. */
	int64_t start_ns = clock_monotonic_ns(), deadline_ns = start_ns + REMOVAL_TIMEOUT_NS;
	while (remove_from_each(conn, tracer, false, deadline_ns) && !conn->use_trigger &&
	       clock_monotonic_ns() < start_ns + TICKS_TIMEOUT_NS)
		g_usleep(2000);
	remove_from_each(conn, tracer, true, deadline_ns);
}
