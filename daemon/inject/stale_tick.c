/* Keeps a stop from letting a tick into a system call. */
#include "daemon/inject/stale_tick.h"

#include <signal.h>
#include <sys/ptrace.h>

#include "agent/shared.h"
#include "common/clock.h"

#define PATIENCE_NS (250 * NS_PER_MS)
#define PEEKED_AT_ONCE 16

static bool is_tick(const struct tracee *tracee, const siginfo_t *info)
{
	if (info->si_code == SI_TIMER)
		return (uint64_t)info->si_value.sival_ptr >> 32 == TIMER_MARK_TICK;
	return tracee->has_trigger && info->si_signo == SIGURG &&
	       (info->si_code == POLL_IN || info->si_code == POLL_HUP);
}

static bool is_pending(const struct tracee *tracee)
{
	/* In sigsuspend and its like, home_mask is the one that the call will restore. */
	uint64_t blocked = tracee->diverted ? tracee->home_mask : tracee->status.blocked;
	siginfo_t queue[PEEKED_AT_ONCE];
	long count = ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &(struct __ptrace_peeksiginfo_args){.nr = PEEKED_AT_ONCE},
			    queue);
	for (long i = 0; i < count; i++)
		if (is_tick(tracee, &queue[i]) && !(blocked & SIGNAL_BIT(queue[i].si_signo)))
			return true;
	return false;
}

static struct stop go_on(const struct tracee *tracee, int signal)
{
	if (ptrace(PTRACE_CONT, tracee->tid, 0, signal))
		return (struct stop){.kind = STOP_GONE};
	return tracer_wait(tracee->tracer, tracee->tid, clock_monotonic_ns() + PATIENCE_NS);
}

struct stop stale_tick_drop(const struct tracee *tracee)
{
	struct stop stop = {.kind = STOP_EVENT, .tid = tracee->tid};
	if (!cpu_will_restart(&tracee->home))
		return stop;
	/* The kernel sends the signals of expired timers before any stop but a system call's. */
	if (tracee->is_at_call && !ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0))
		stop = go_on(tracee, 0);
	if (stop.kind != STOP_EVENT || !is_pending(tracee))
		return stop;
	/* Signals come one by one, before the thread runs. One that the program handles ends the call anyway. */
	for (siginfo_t info; (stop = go_on(tracee, stop.signal)).kind == STOP_SIGNAL;) {
		if (!ptrace(PTRACE_GETSIGINFO, stop.tid, 0, &info) && is_tick(tracee, &info))
			tracer_swallow(&stop);
		if (!stop.signal || tracee->status.caught & SIGNAL_BIT(stop.signal))
			break;
	}
	return stop;
}
