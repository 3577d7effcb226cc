/* One thread, held stopped, in which system calls and the agent can be run. */
#include "daemon/inject/tracee.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "daemon/inject/regs.h"
#include "daemon/inject/rseq.h"
#include "daemon/inject/stale_tick.h"
#include "daemon/inject/stub.h"

#define STEP_DEADLINE_NS (5 * NS_PER_S)

/* The kernel resets the handler of a fault's signal if it is blocked, so these stay open. */
#define FAULT_SIGNALS \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | \
	 SIGNAL_BIT(SIGSYS))

static struct error *gone(void)
{
	return error_new(ERROR_GONE, "the thread has ended");
}

static bool set_mask(struct tracee *tracee, uint64_t mask)
{
	tracee->mask_now = mask;
	return !ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask);
}

/* At any other kind of stop, the kernel has yet to finish a system call or deliver a signal. */
static struct error *reach_event_stop(struct tracer *tracer, struct stop stop)
{
	int64_t deadline_ns = clock_monotonic_ns() + STEP_DEADLINE_NS;
	while (stop.kind != STOP_EVENT) {
		if (stop.kind == STOP_TIMEOUT)
			return error_new(ERROR_BUSY, "thread %d does not stop: it is frozen, or stuck in the kernel",
					 stop.tid);
		if (stop.kind == STOP_GONE || ptrace(PTRACE_INTERRUPT, stop.tid, 0, 0) ||
		    ptrace(PTRACE_CONT, stop.tid, 0, stop.signal))
			return gone();
		stop = tracer_wait(tracer, stop.tid, deadline_ns);
	}
	return NULL;
}

/* The stop itself makes a timed sleep go on through restart_syscall, which a list of allowed calls can lack. */
static void spare_restart_call(struct tracee *tracee)
{
	static const struct seccomp_call restart = {
		.name = "restart_syscall", .number = SYS_restart_syscall, .group = 1};
	cpu_regs changed = tracee->saved_regs;
	if (!tracee->status.seccomp_mode || !cpu_avoid_restart_call(&changed))
		return;
	struct seccomp_verdict verdict;
	CLEANUP(error_free) struct error *err = seccomp_check(tracee->tid, &restart, 1, &verdict);
	if ((err || verdict.denied_groups) && regs_set(tracee->tid, &changed))
		tracee->saved_regs = changed;
}

/* Our stop can come between a fault and its signal, which the injected code would then get in the program's place. */
static bool has_pending_fault(const struct tracee *tracee)
{
	if (!(tracee->status.pending & ~tracee->status.blocked & FAULT_SIGNALS))
		return false;
	siginfo_t queue[16];
	struct __ptrace_peeksiginfo_args all = {.nr = G_N_ELEMENTS(queue)};
	for (long i = ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &all, queue); i > 0; i--)
		if (SIGNAL_BIT(queue[i - 1].si_signo) & FAULT_SIGNALS && queue[i - 1].si_code > 0)
			return true;
	return false;
}

/* The kernel delivers a fault before any other signal. The thread is then stopped at the start of its handler. */
static struct error *deliver_pending_fault(struct tracee *tracee)
{
	if (ptrace(PTRACE_CONT, tracee->tid, 0, 0))
		return gone();
	return reach_event_stop(tracee->tracer,
				tracer_wait(tracee->tracer, tracee->tid, clock_monotonic_ns() + STEP_DEADLINE_NS));
}

static struct error *inspect(struct tracee *tracee)
{
	int proc_fd = tracer_proc_fd(tracee->tracer);
	TRY(proc_status(proc_fd, tracee->tid, &tracee->status));
	if (has_pending_fault(tracee)) {
		TRY(deliver_pending_fault(tracee));
		TRY(proc_status(proc_fd, tracee->tid, &tracee->status));
	}
	if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(tracee->saved_mask), &tracee->saved_mask))
		return gone();
	bool has_regs = regs_get(tracee->tid, &tracee->saved_regs);
	if (!has_regs && errno)
		return gone();
	if (!has_regs || !cpu_is_native(&tracee->saved_regs))
		return error_new(ERROR_UNSUPPORTED, "it is a 32-bit process; profd records only 64-bit ones");
	spare_restart_call(tracee);
	/* After the exec of a launched command, this is the first chance to open it. */
	TRY(target_open(tracer_target(tracee->tracer)));
	tracee->mem_fd = target_mem_fd(tracer_target(tracee->tracer));
	rseq_abort(tracee->tid, tracee->mem_fd, &tracee->saved_regs);
	return NULL;
}

struct error *tracee_hold(struct tracer *tracer, struct stop stop, struct tracee *ret)
{
	*ret = (struct tracee){.mem_fd = -1};
	TRY(reach_event_stop(tracer, stop));
	*ret = (struct tracee){.tracer = tracer, .tid = stop.tid, .mem_fd = -1};
	struct error *err = inspect(ret);
	return err ? tracee_finish(ret, err) : NULL;
}

/* False if the thread has ended. */
static bool restore_and_detach(struct tracee *tracee)
{
	if (tracee->diverted) {
		/* In this order, dying at any point leaves the thread either restored or in the stub. */
		if (!set_mask(tracee, tracee->saved_mask) || !regs_set(tracee->tid, &tracee->saved_regs))
			return false;
		stub_vacate(tracee);
	}
	struct stop stop = stale_tick_drop(tracee);
	/* Detaching sends the thread through the kernel's signal path, which restarts its interrupted call. */
	return stop.kind == STOP_TIMEOUT ||
	       (stop.kind != STOP_GONE && !ptrace(PTRACE_DETACH, tracee->tid, 0, stop.signal));
}

struct error *tracee_release(struct tracee *tracee)
{
	if (!tracee->tid)
		return NULL;
	bool alive = !tracee->is_lost && restore_and_detach(tracee);
	if (!alive && !tracee->is_lost)
		tracer_wait(tracee->tracer, tracee->tid, clock_monotonic_ns() + 100 * NS_PER_MS);
	tracee->tid = 0;
	return alive ? NULL : gone();
}

struct error *tracee_finish(struct tracee *tracee, struct error *err)
{
	struct error *release_err = tracee_release(tracee);
	if (!err)
		return release_err;
	error_free(release_err);
	return err;
}

struct error *tracee_read(const struct tracee *tracee, uint64_t remote_addr, void *to, size_t size)
{
	ssize_t done = pread(tracee->mem_fd, to, size, (off_t)remote_addr);
	if (!done)
		return gone();
	return done == (ssize_t)size ? NULL : error_from_errno(done < 0 ? errno : EIO, "read its memory");
}

struct error *tracee_write(const struct tracee *tracee, uint64_t remote_addr, const void *from, size_t size)
{
	ssize_t done = pwrite(tracee->mem_fd, from, size, (off_t)remote_addr);
	if (!done)
		return gone();
	return done == (ssize_t)size ? NULL : error_from_errno(done < 0 ? errno : EIO, "write its memory");
}

/* Someone else's signal is blocked and resumed with, which queues it again; SIGSTOP takes effect when we detach. */
static struct error *defer_signal(struct tracee *tracee, struct stop *stop)
{
	siginfo_t info;
	if (ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &info))
		return gone();
	if (SIGNAL_BIT(stop->signal) & FAULT_SIGNALS && info.si_code > 0) {
		int signal = stop->signal;
		tracer_swallow(stop);
		if (signal == SIGSYS)
			return error_new(ERROR_UNSUPPORTED, "it intercepts its own system calls (syscall user "
							    "dispatch), so it cannot run the agent's");
		return error_new(ERROR_FAILED, "the injected code got SIG%s", sigabbrev_np(signal));
	}
	return set_mask(tracee, tracee->mask_now | SIGNAL_BIT(stop->signal)) ? NULL : gone();
}

struct error *tracee_prepare(struct tracee *tracee)
{
	if (tracee->is_lost)
		return gone();
	if (tracee->diverted)
		return NULL;
	TRY(stub_occupy(tracee));
	tracee->diverted = true;
	/* Were we to die with sigsuspend's mask still on, its signal would be handled in the stub and wake nobody. */
	return tracee->status.blocked == tracee->saved_mask || set_mask(tracee, tracee->saved_mask) ? NULL : gone();
}

struct error *tracee_set_saved_mask(struct tracee *tracee, uint64_t mask)
{
	if (mask == tracee->saved_mask)
		return NULL;
	TRY(tracee_prepare(tracee));
	tracee->saved_mask = mask;
	return tracee_write(tracee, tracee->stub_addr + offsetof(struct cpu_stub, mask), &mask, sizeof(mask));
}

/* Runs from regs until just after the stub's first system call, and leaves the registers there in regs. */
static struct error *run(struct tracee *tracee, cpu_regs *regs, int completion_signal)
{
	TRY(tracee_prepare(tracee));
	uint64_t open = FAULT_SIGNALS | (completion_signal ? SIGNAL_BIT(completion_signal) : 0);
	if (!regs_set(tracee->tid, regs) || !set_mask(tracee, ~open))
		return gone();

	int64_t deadline_ns = clock_monotonic_ns() + STEP_DEADLINE_NS;
	struct stop stop = {0};
	for (bool in_call = false;;) {
		if (ptrace(completion_signal ? PTRACE_CONT : PTRACE_SYSCALL, tracee->tid, 0, stop.signal))
			return gone();
		stop = tracer_wait_for_step(tracee->tracer, tracee->tid, deadline_ns);
		if (stop.kind == STOP_TIMEOUT || stop.kind == STOP_GONE || stop.kind == STOP_EXEC) {
			tracee->is_lost = true;
			tracer_let_go(&stop);
			return stop.kind == STOP_TIMEOUT
				       ? error_new(ERROR_FAILED, "thread %d stopped answering", stop.tid)
				       : gone();
		}
		tracee->is_at_call = stop.kind == STOP_SYSCALL;
		bool is_complete = completion_signal && stop.signal == completion_signal;
		if (is_complete)
			tracer_swallow(&stop);
		else if (stop.kind == STOP_SIGNAL)
			TRY(defer_signal(tracee, &stop));
		else if (stop.kind == STOP_SYSCALL)
			in_call = !in_call;
		if (!is_complete && (stop.kind != STOP_SYSCALL || in_call))
			continue;
		if (!regs_get(tracee->tid, regs))
			return gone();
		if (cpu_pc(regs) == cpu_after_stub_call(tracee->stub_addr))
			return NULL;
	}
}

struct error *tracee_call(struct tracee *tracee, const char *name, long number, const uint64_t args[6],
			  uint64_t *result)
{
	cpu_regs regs = tracee->saved_regs;
	cpu_aim_at_call(&regs, tracee->stub_addr, number, args);
	TRY(run(tracee, &regs, 0));
	long value = cpu_result(&regs);
	if (value < 0 && value > -4096)
		return error_from_errno((int)-value, "%s in the target", name);
	if (result)
		*result = value;
	return NULL;
}

void tracee_last_call(const struct tracee *tracee, uint64_t call[4])
{
	/* The completion signal costs one stop, where stepping costs two for each of the agent's system calls. */
	const uint64_t notify[4] = {SYS_tgkill, tracee->status.ns_pid, tracee->status.ns_tid,
				    tracee->completion_signal};
	const uint64_t nothing[4] = {SYS_rt_sigprocmask, SIG_BLOCK};
	memcpy(call, tracee->completion_signal ? notify : nothing, sizeof(notify));
}

struct error *tracee_run_agent(struct tracee *tracee, uint64_t entry_addr)
{
	cpu_regs regs = tracee->saved_regs;
	cpu_aim_at_agent(&regs, tracee->stub_addr, entry_addr);
	return run(tracee, &regs, tracee->completion_signal);
}
