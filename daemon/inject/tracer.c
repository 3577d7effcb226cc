/* Traces threads of one process from the calling thread, with deadlines. */
#include "daemon/inject/tracer.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "daemon/inject/refusal.h"
#include "daemon/inject/regs.h"

/* waitid() has no timeout, so a timer interrupts it. */
#define ALARM_SIGNAL SIGRTMIN
#define SEIZE_TRIES 3
#define POLL_NS (200 * NS_PER_US)
#define EXIT_STOP_DEADLINE_NS (5 * NS_PER_S)
/* Without TRACESYSGOOD, our death during a system call stop would send the thread a SIGTRAP. */
#define OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)

struct tracer {
	struct target *target;
	pid_t pid;
	timer_t alarm;
	bool saw_group_stop;
	bool polling_failed;
};

static _Thread_local volatile pid_t seizing_in; /* The process, while this thread is in PTRACE_SEIZE. */

static void consume(pid_t tid)
{
	siginfo_t info;
	waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
}

/*
 * PTRACE_SEIZE waits for an exec to finish, and the exec for us to reap those of its dead threads that we trace. The
 * call is restarted after any signal, so only the handler can break that deadlock.
 */
static void on_alarm(UNUSED int signal)
{
	int saved = errno;
	siginfo_t info;
	while (seizing_in && !waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) &&
	       info.si_pid && info.si_pid != seizing_in && info.si_code != CLD_TRAPPED)
		consume(info.si_pid);
	errno = saved;
}

static void set_alarm(struct tracer *tracer, int64_t deadline_ns)
{
	/* It repeats, in case the first one comes before the wait has begun; not so fast that nothing else gets done.
	 */
	struct itimerspec times = {{0, 5 * NS_PER_MS}, {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S}};
	timer_settime(tracer->alarm, TIMER_ABSTIME, &times, NULL);
}

struct error *tracer_new(struct target *target, struct tracer **ret)
{
	sigaction(ALARM_SIGNAL, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	sigset_t alarm_only;
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, ALARM_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);

	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM_SIGNAL, ._sigev_un._tid = gettid()};
	timer_t alarm;
	if (timer_create(CLOCK_MONOTONIC, &event, &alarm))
		return error_from_errno(errno, "create a timer");
	*ret = g_new(struct tracer, 1);
	**ret = (struct tracer){.target = target, .pid = target_pid(target), .alarm = alarm};
	return NULL;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	/* The kernel would let them go too, but without mending a call that their stop has interrupted. */
	tracer_let_all_go(tracer);
	timer_delete(tracer->alarm);
	g_free(tracer);
}

struct target *tracer_target(const struct tracer *tracer)
{
	return tracer->target;
}

pid_t tracer_pid(const struct tracer *tracer)
{
	return tracer->pid;
}

int tracer_proc_fd(const struct tracer *tracer)
{
	return target_proc_fd(tracer->target);
}

bool tracer_saw_group_stop(const struct tracer *tracer)
{
	return tracer->saw_group_stop;
}

/* Returns 0 or an errno. */
static int seize(struct tracer *tracer, pid_t tid)
{
	seizing_in = tracer->pid;
	set_alarm(tracer, clock_monotonic_ns() + NS_PER_MS);
	int failure = EPERM;
	/* EPERM is also the answer for a main thread that another thread's exec has just replaced. */
	for (int tries = 0; failure == EPERM && tries < SEIZE_TRIES; tries++)
		failure = ptrace(PTRACE_SEIZE, tid, 0, OPTIONS) ? errno : 0;
	set_alarm(tracer, 0);
	seizing_in = 0;
	return failure;
}

struct error *tracer_seize(struct tracer *tracer, pid_t tid)
{
	/* From now on a thread of the target may be waiting for us, so where that is allowed we go before other work.
	 */
	setpriority(PRIO_PROCESS, gettid(), -15);
	int failure = seize(tracer, tid);
	/* Through proc_fd, this also shows that the number has not gone to another process. */
	struct proc_status status;
	TRY(proc_status(target_proc_fd(tracer->target), tid, &status));
	if (!failure || status.tracer == gettid())
		return NULL;
	if (!status.size_bytes)
		return error_new(ERROR_GONE, "it has exited");
	TRY(refusal_if_traced(&status));
	return failure == EPERM ? access_explain_denial(target_proc_fd(tracer->target))
				: error_from_errno(failure, "trace thread %d", tid);
}

static struct stop describe(struct tracer *tracer, const siginfo_t *info)
{
	struct stop stop = {.kind = STOP_GONE, .tid = info->si_pid};
	if (info->si_code != CLD_TRAPPED) {
		/* An exec in the process waits until its dead threads are reaped. The process's own end is its
		 * parent's. */
		if (stop.tid == tracer->pid)
			stop.tid = 0;
		else
			consume(stop.tid);
		return stop;
	}
	int event = info->si_status >> 8;
	tracer->saw_group_stop |= event == PTRACE_EVENT_STOP && (info->si_status & 0xff) != SIGTRAP;
	if (event == PTRACE_EVENT_EXEC)
		stop.kind = STOP_EXEC;
	else if (event)
		stop.kind = STOP_EVENT;
	else if (info->si_status == (SIGTRAP | 0x80))
		stop.kind = STOP_SYSCALL;
	else
		stop = (struct stop){STOP_SIGNAL, stop.tid, info->si_status};

	cpu_regs regs;
	if ((stop.kind == STOP_EVENT || stop.kind == STOP_SIGNAL) && regs_get(stop.tid, &regs) &&
	    cpu_repair_interrupted(&regs))
		regs_set(stop.tid, &regs);
	return stop;
}

struct stop tracer_wait(struct tracer *tracer, pid_t tid, int64_t deadline_ns)
{
	set_alarm(tracer, MAX(deadline_ns, 1));
	siginfo_t info = {0};
	int failure;
	do {
		int options = WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD;
		failure = waitid(tid ? P_PID : P_ALL, tid, &info, options) ? errno : 0;
	} while (failure == EINTR && clock_monotonic_ns() < deadline_ns);
	set_alarm(tracer, 0);
	if (failure)
		return (struct stop){.kind = failure == EINTR ? STOP_TIMEOUT : STOP_GONE, .tid = tid};
	return describe(tracer, &info);
}

struct stop tracer_wait_for_step(struct tracer *tracer, pid_t tid, int64_t deadline_ns)
{
	int options = WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL | __WNOTHREAD;
	for (int64_t until_ns = clock_monotonic_ns() + POLL_NS; !tracer->polling_failed;) {
		siginfo_t info = {0};
		if (!waitid(P_PID, tid, &info, options) && info.si_pid)
			return describe(tracer, &info);
		/* Yield once, since the thread may be waiting for this very CPU. */
		tracer->polling_failed = clock_monotonic_ns() > until_ns;
	}
	return tracer_wait(tracer, tid, deadline_ns);
}

/* An exec waits for all other threads to end, and this one now stops on its way out. */
bool tracer_block_exec(pid_t tid)
{
	return !ptrace(PTRACE_SETOPTIONS, tid, 0, OPTIONS | PTRACE_O_TRACEEXIT);
}

/* A thread that has been killed meanwhile obeys again once it has reached that stop. It ends when it is let go. */
void tracer_unblock_exec(struct tracer *tracer, pid_t tid)
{
	int saved = errno;
	int64_t deadline_ns = clock_monotonic_ns() + EXIT_STOP_DEADLINE_NS;
	while (ptrace(PTRACE_SETOPTIONS, tid, 0, OPTIONS) && clock_monotonic_ns() < deadline_ns)
		if (tracer_wait(tracer, tid, deadline_ns).kind == STOP_GONE)
			break;
	errno = saved;
}

void tracer_swallow(struct stop *stop)
{
	siginfo_t info;
	waitid(P_PID, stop->tid, &info, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
	*stop = (struct stop){.kind = STOP_EVENT, .tid = stop->tid};
}

void tracer_let_go(const struct stop *stop)
{
	/* A thread that has taken over the process's id by exec obeys no request until that stop has been consumed. */
	if (stop->kind == STOP_EXEC)
		waitid(P_PID, stop->tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
	if (stop->kind != STOP_TIMEOUT && stop->kind != STOP_GONE)
		ptrace(PTRACE_DETACH, stop->tid, 0, stop->signal);
}

void tracer_let_all_go(struct tracer *tracer)
{
	int options = WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL | __WNOTHREAD;
	pid_t last = 0;
	for (siginfo_t info; !waitid(P_ALL, 0, &info, options) && info.si_pid && info.si_pid != last;
	     last = info.si_pid) {
		struct stop stop = describe(tracer, &info);
		tracer_let_go(&stop);
	}
}
