/* The signal handler. */
#include "agent/signal/tick.h"

#include "agent/signal/clock.h"
#include "agent/signal/disposition.h"
#include "agent/signal/events.h"
#include "agent/signal/held_locks.h"
#include "agent/signal/in_flight.h"
#include "agent/signal/sample.h"
#include "agent/signal/socket.h"
#include "agent/signal/stack_check.h"
#include "agent/signal/timers.h"
#include "agent/signal/uring.h"

/* Timing a sample takes a system call, so only some of the cheap ones are timed. */
#define CHEAP_SAMPLE_NS 20000
#define CHEAP_SAMPLES_PER_TIMING 4
#define LATE_POLL_NS 500000000
/* Page faults come in bursts, so they may use what the budget allowed for this much time before. */
#define FAULT_BURST_NS 250000000

struct tick {
	uint32_t slot;
	uint64_t weight_ns;
	int64_t time_ns;
	bool time_is_exact;
};

/* SHARED_MAX_THREADS if the signal is not a tick of ours. */
static uint32_t slot_of(const siginfo_t *info)
{
	if (info->si_code == SI_TIMER) {
		uint64_t value = (uint64_t)info->si_value.sival_ptr;
		return value >> 32 == TIMER_MARK_TICK ? (uint32_t)value : SHARED_MAX_THREADS;
	}
	if (info->si_code == POLL_IN || info->si_code == POLL_HUP) {
		uint32_t count = agent_live.shared->thread_count;
		for (uint32_t slot = 0; slot < count && slot < SHARED_MAX_THREADS; slot++)
			if (agent_live.shared->threads[slot].trigger_fd == info->si_fd ||
			    agent_live.shared->threads[slot].fault_trigger_fd == info->si_fd)
				return slot;
	}
	return SHARED_MAX_THREADS;
}

static uint32_t slot_with_stack_at(uint64_t sp)
{
	for (uint32_t slot = 0; slot < agent_live.thread_count; slot++) {
		const struct shared_thread *thread = &agent_live.shared->threads[slot];
		if (agent_live.threads[slot].timer && sp >= thread->stack_start && sp < thread->stack_end)
			return slot;
	}
	return SHARED_MAX_THREADS;
}

/*
 * The program has saved our handler and put it back. signal() and its like then drop our flags and our mask, and the
 * kernel does not fill in the siginfo_t.
 */
static __attribute__((noinline)) enum agent_disposition mend_disposition(void)
{
	if (!state_allows(ALLOW_TIMERS))
		return DISPOSITION_THEIRS;
	uint64_t all = UINT64_MAX;
	SYSCALL(rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all));
	if (!timers_try_lock())
		return DISPOSITION_THEIRS;
	enum agent_disposition found = disposition_mend();
	timers_unlock();
	return found;
}

/* The mean changes slowly, so which ticks are skipped does not depend on what the last sample happened to hit. */
static bool is_over_budget(const struct shared_thread *thread, uint64_t weight_ns)
{
	uint64_t budget_ppm = agent_live.shared->budget_ppm;
	return budget_ppm && thread->mean_cost_ns * UINT64_C(1000000) > weight_ns * budget_ppm;
}

static void note_cost(struct shared_thread *thread, uint64_t elapsed_ns)
{
	/* The lesser of two in a row, since a thread that is preempted in here has not spent that time. */
	uint32_t elapsed = elapsed_ns < 10000000 ? (uint32_t)elapsed_ns : 10000000;
	uint32_t cost = elapsed < thread->last_cost_ns ? elapsed : thread->last_cost_ns;
	thread->last_cost_ns = elapsed;
	thread->mean_cost_ns = (thread->mean_cost_ns * UINT64_C(7) + cost) / 8;
	state_count(&agent_live.shared->timed_ns, cost);
	/* A thread's first timing has none before it, and so gives no cost. */
	state_count(&agent_live.shared->timed_samples, cost != 0);
}

/* Only a signal stack can be this full, since a thread that is short of its own gets one. */
static bool lacks_room_for_scripts(const struct tick *tick, const ucontext_t *context)
{
	return (uint64_t)context - agent_live.threads[tick->slot].signal_stack.addr < SCRIPT_TICK_STACK_BYTES;
}

/* Out of line, so that a tick that finds little room on its stack does not need this frame. */
static __attribute__((noinline)) void sample_thread(const struct tick *tick, const ucontext_t *context)
{
	struct shared *shared = agent_live.shared;
	struct shared_thread *thread = &shared->threads[tick->slot];
	state_count(&thread->ticks, 1);
	state_count(&shared->ticked_ns, tick->weight_ns);
	const struct profd_thread_v1 *sdk_thread = events_find_thread(thread->ns_tid);
	if (sdk_thread && sdk_thread->pauses) {
		state_count(&shared->filtered_ns, tick->weight_ns);
		return;
	}
	uint64_t weight_ns = tick->weight_ns + thread->skipped_ns;
	if (is_over_budget(thread, weight_ns)) {
		thread->skipped_ns = weight_ns;
		state_count(&shared->skipped_ticks, 1);
		return;
	}
	thread->skipped_ns = 0;

	struct wire_held_locks held_locks;
	struct sample_request request;
	arch_context_regs(context, &request.regs);
	request.pc_is_exact = true;
	request.stack_start = thread->stack_start;
	request.stack_end = thread->stack_end;
	request.kind = WIRE_TICK;
	request.tid = thread->ns_tid;
	request.time_ns = tick->time_ns;
	request.time_is_exact = tick->time_is_exact;
	request.weight = weight_ns;
	request.part = held_locks_check(thread->ns_tid, &held_locks);
	request.is_quiet = request.needs_stack_copy = false;
	request.without_stack = false;
	request.lacks_room_for_scripts = lacks_room_for_scripts(tick, context);
	request.sdk_thread = sdk_thread;
	if (!sample_take(&request))
		state_count(&shared->dropped, 1);
	if (tick->time_is_exact &&
	    (thread->samples++ % CHEAP_SAMPLES_PER_TIMING == 0 || thread->last_cost_ns > CHEAP_SAMPLE_NS))
		note_cost(thread, clock_ask_kernel_ns() - tick->time_ns);
}

/* Page faults get the same budget as ticks, and a sample of one is taken to cost what a tick does. */
static bool take_budget_for_fault(const struct tick *tick, const struct shared_thread *thread)
{
	int64_t *next_ns = &agent_live.threads[tick->slot].next_fault_ns, oldest_ns = tick->time_ns - FAULT_BURST_NS;
	uint64_t budget_ppm = agent_live.shared->budget_ppm;
	if (!budget_ppm)
		return true;
	if (*next_ns > tick->time_ns)
		return false;
	*next_ns = (*next_ns > oldest_ns ? *next_ns : oldest_ns) +
		   (int64_t)(thread->mean_cost_ns * UINT64_C(1000000) / budget_ppm);
	return true;
}

static __attribute__((noinline, cold)) void sample_fault(const struct tick *tick, const ucontext_t *context)
{
	const struct shared_thread *thread = &agent_live.shared->threads[tick->slot];
	if (!take_budget_for_fault(tick, thread))
		return;
	struct sample_request request = {
		.pc_is_exact = true,
		.stack_start = thread->stack_start,
		.stack_end = thread->stack_end,
		.lacks_room_for_scripts = lacks_room_for_scripts(tick, context),
		.kind = WIRE_FAULT,
		.tid = thread->ns_tid,
		.time_ns = tick->time_ns,
		.time_is_exact = tick->time_is_exact,
	};
	arch_context_regs(context, &request.regs);
	request.weight = wire_registers_hash(&request.regs);
	sample_take(&request);
}

/* Without the clock, a tick is known to come after the daemon's last poll, and its weight after the tick before. */
static void find_time(struct tick *tick)
{
	struct shared_thread *thread = &agent_live.shared->threads[tick->slot];
	int64_t poll_ns = clock_last_poll_ns(), next_ns = thread->last_tick_ns + (int64_t)tick->weight_ns;
	tick->time_ns = next_ns > poll_ns ? next_ns : poll_ns;
	/* Once the daemon seems to be gone, only the clock can say when the lease ends. */
	bool is_daemon_late = tick->time_ns - poll_ns > LATE_POLL_NS;
	tick->time_is_exact = state_allows(is_daemon_late ? ALLOW_TIMERS : ALLOW_ROUTINE_CALLS);
	if (tick->time_is_exact)
		tick->time_ns = clock_ask_kernel_ns();
	thread->last_tick_ns = tick->time_ns;
	clock_note(tick->time_ns);
}

static void stop(uint32_t slot, ucontext_t *context)
{
	stack_check_leave(slot, context);
	if (agent_live.shared->waits_for_added_stacks && clock_lease_holds() && stack_check_any_added())
		return;
	if (!state_allows(ALLOW_CLOSE_SOCKET))
		socket_abandon();
	if (!state_allows(ALLOW_UNHOOK))
		agent_live.keeps_hooks = true;
	if (state_allows(ALLOW_TIMERS))
		in_flight_close();
}

static void handle_in_flight(const siginfo_t *info, ucontext_t *context, enum agent_disposition disposition)
{
	struct shared *shared = agent_live.shared;
	bool has_info = disposition == DISPOSITION_OURS, is_timer = has_info && info->si_code == SI_TIMER;
	struct tick tick = {
		.slot = has_info ? slot_of(info) : slot_with_stack_at(arch_context_sp(context)),
		.weight_ns = shared->period_ns * (1 + (is_timer ? (uint64_t)info->si_overrun : 0)),
	};
	if (tick.slot >= SHARED_MAX_THREADS)
		return;
	bool is_fault = has_info && !is_timer && shared->threads[tick.slot].fault_trigger_fd == info->si_fd;
	if (is_fault)
		tick.weight_ns = 0;
	find_time(&tick);
	if (shared->stop || tick.time_ns > shared->lease.agent_until_ns) {
		stop(tick.slot, context);
	} else if (stack_check_tick(tick.slot, context, tick.time_ns)) {
		if (is_fault)
			sample_fault(&tick, context);
		else
			sample_thread(&tick, context);
		if (shared->has_requests && state_allows(ALLOW_TIMERS) && timers_try_lock()) {
			timers_run_requests();
			timers_unlock();
		}
	}
	/* Afterwards, so that the sample is of the call. */
	if (is_timer)
		uring_resume_wait(context);
}

SIGNAL_SAFE void tick_handle(int signal, siginfo_t *info, ucontext_t *context, void (*restorer)(void))
{
	(void)signal;
	if (!in_flight_enter())
		return;
	enum agent_disposition disposition = restorer == arch_sigreturn ? DISPOSITION_OURS : mend_disposition();
	if (disposition == DISPOSITION_OURS || disposition == DISPOSITION_ALTERED)
		handle_in_flight(info, context, disposition);
	in_flight_leave();
}
