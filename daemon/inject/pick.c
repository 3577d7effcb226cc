/* Stops one thread of a process, choosing the thread and the moment so that no system call suffers. */
#include "daemon/inject/pick.h"

#include <signal.h>
#include <sys/ptrace.h>

#include "agent/shared.h"
#include "common/clock.h"
#include "daemon/inject/signals.h"
#include "daemon/inject/trigger.h"

/* How long to hope for a better moment before taking a small risk, a larger one, and giving up. */
#define SHORT_TIMEOUT_NS (20 * NS_PER_MS)
#define LONG_TIMEOUT_NS (250 * NS_PER_MS)
#define GIVE_UP_NS (1500 * NS_PER_MS)
#define POLL_INTERVAL_NS (500 * NS_PER_US)
#define INTERRUPT_DEADLINE_NS (3 * NS_PER_S)
#define TRIGGER_PERIOD_NS (100 * NS_PER_US)

struct search {
	struct tracer *tracer;
	const struct pick *pick;
	int64_t waited_ns;
	GHashTable *writers; /* Threads seen in a call that a stop would cut short. */
	pid_t trigger_tid; /* The last running thread for which a trigger was tried. */
	int trigger_fd;
};

bool pick_swallow_trap(struct stop *stop, int trigger_fd)
{
	siginfo_t info;
	if (stop->kind != STOP_SIGNAL || ptrace(PTRACE_GETSIGINFO, stop->tid, 0, &info))
		return false;
	bool by_timer = info.si_code == SI_TIMER && (uint64_t)info.si_value.sival_ptr >> 32 == TIMER_MARK_TRAP;
	bool by_trigger = (info.si_code == POLL_IN || info.si_code == POLL_HUP) && info.si_fd == trigger_fd &&
			  signals_may_be_trap(stop->signal);
	if (by_timer || by_trigger)
		tracer_swallow(stop);
	return by_timer || by_trigger;
}

static struct error *risk_of(struct search *search, pid_t tid, enum stop_risk *ret)
{
	struct proc_call call;
	struct error *err = proc_call(tracer_proc_fd(search->tracer), tid, &call);
	if (err && error_kind(err) != ERROR_GONE)
		return err;
	/* A thread that has ended shows no stack. */
	*ret = err || (!call.running && !call.sp) ? RISK_GONE : cpu_stop_risk(&call);
	error_free(err);
	if (*ret == RISK_CUT_SHORT)
		g_hash_table_add(search->writers, GINT_TO_POINTER(tid));
	return NULL;
}

static bool is_stopped(const struct search *search, pid_t tid)
{
	struct proc_status status;
	CLEANUP(error_free) struct error *err = proc_status(tracer_proc_fd(search->tracer), tid, &status);
	return !err && status.state == 'T';
}

static bool mostly_computes(const struct search *search, pid_t tid)
{
	struct process_stat stat;
	CLEANUP(error_free) struct error *err = proc_stat(tracer_proc_fd(search->tracer), tid, &stat);
	return !err && stat.user_ns > 10 * stat.system_ns;
}

/* A thread with filters beyond the main thread's may be unable to run the agent's commands, so others come first. */
static bool is_passed_over(const struct search *search, pid_t tid)
{
	if (search->pick->tids || tid == tracer_pid(search->tracer) || search->waited_ns > 2 * LONG_TIMEOUT_NS)
		return false;
	int proc_fd = tracer_proc_fd(search->tracer);
	struct proc_status its, main_thread;
	CLEANUP(error_free) struct error *err = proc_status(proc_fd, tid, &its);
	if (err || !its.seccomp_filters || (err = proc_status(proc_fd, 0, &main_thread)))
		return false;
	return main_thread.size_bytes && its.seccomp_filters > main_thread.seccomp_filters;
}

static bool is_acceptable(const struct search *search, pid_t tid, enum stop_risk risk)
{
	if (risk <= RISK_SLIGHT)
		return true;
	if (risk == RISK_GONE || search->pick->only_at_once)
		return false;
	if (risk == RISK_RUNNING && g_hash_table_contains(search->writers, GINT_TO_POINTER(tid)))
		return search->trigger_fd < 0 && search->waited_ns > LONG_TIMEOUT_NS && mostly_computes(search, tid);
	if (risk == RISK_CUT_SHORT)
		return is_stopped(search, tid);
	bool trigger_may_fire = risk == RISK_RUNNING && search->trigger_fd >= 0;
	return search->waited_ns > (risk == RISK_UNKNOWN || trigger_may_fire ? LONG_TIMEOUT_NS : SHORT_TIMEOUT_NS);
}

/* Where perf events are permitted, one catches a running thread in user mode, which puts no call at risk. */
static void set_trigger(struct search *search, pid_t tid)
{
	search->trigger_tid = tid;
	struct proc_status status;
	CLEANUP(error_free) struct error *err = proc_status(tracer_proc_fd(search->tracer), tid, &status);
	int signal = err ? 0 : signals_trap_for(&status, search->pick->is_go);
	/* An exec does not end its signals, but it stops a seized thread, and that ends the search. */
	CLEANUP(fd_close) int fd = signal ? trigger_open(trigger_clock(TRIGGER_PERIOD_NS), tid, signal) : -1;
	if (fd < 0 || (err = tracer_seize(search->tracer, tid)) || target_is_gone(tracer_target(search->tracer)))
		return;
	trigger_start_traced(fd);
	search->trigger_fd = TAKE_FD(fd);
}

/* Leaves stop alone if the moment has passed. */
static struct error *interrupt(struct search *search, pid_t tid, enum stop_risk risk, struct stop *stop)
{
	struct error *err = tracer_seize(search->tracer, tid);
	if (err && error_kind(err) != ERROR_GONE)
		return err;
	error_free(err);
	/* Check once more, to leave the thread only microseconds in which to move on to another call. */
	enum stop_risk now = RISK_GONE;
	if (!err)
		TRY(risk_of(search, tid, &now));
	if (now <= MAX(risk, RISK_SLIGHT) && !ptrace(PTRACE_INTERRUPT, tid, 0, 0))
		*stop = tracer_wait(search->tracer, tid, clock_monotonic_ns() + INTERRUPT_DEADLINE_NS);
	return NULL;
}

/* One pass over the candidates. stop->tid stays 0 unless one was interrupted. */
static struct error *poll_threads(struct search *search, struct stop *stop)
{
	const struct pick *pick = search->pick;
	g_autoptr(GArray) all = pick->tids ? NULL : proc_list_threads(tracer_proc_fd(search->tracer));
	const pid_t *tids = pick->tids ?: (const pid_t *)all->data;
	size_t count = pick->tids ? pick->tid_count : all->len;

	pid_t best = 0, running = 0;
	enum stop_risk best_risk = RISK_GONE;
	bool any_alive = false;
	for (size_t i = 0; i < count && best_risk != RISK_NONE; i++) {
		enum stop_risk risk;
		TRY(risk_of(search, tids[i], &risk));
		any_alive |= risk != RISK_GONE;
		if (risk == RISK_RUNNING && !is_passed_over(search, tids[i]))
			running = tids[i];
		if (risk < best_risk && is_acceptable(search, tids[i], risk) && !is_passed_over(search, tids[i])) {
			best = tids[i];
			best_risk = risk;
		}
	}
	if (!any_alive)
		return error_new(ERROR_GONE, "it has exited");
	if (best)
		return interrupt(search, best, best_risk, stop);
	if (running && search->trigger_fd < 0 && search->trigger_tid != running && !pick->only_at_once)
		set_trigger(search, running);
	return NULL;
}

static bool is_candidate(const struct pick *pick, pid_t tid)
{
	for (size_t i = 0; i < pick->tid_count; i++)
		if (pick->tids[i] == tid)
			return true;
	return !pick->tids;
}

/* Any stop of a candidate will do: whatever it interrupted is interrupted already. */
static struct stop wait_for_chance(struct search *search)
{
	int64_t until_ns = clock_monotonic_ns() + POLL_INTERVAL_NS + search->waited_ns / 50;
	struct stop stop = tracer_wait(search->tracer, 0, until_ns);
	if (stop.kind == STOP_GONE && !stop.tid)
		g_usleep(MAX(until_ns - clock_monotonic_ns(), 0) / NS_PER_US);
	if (stop.kind != STOP_GONE && stop.tid && is_candidate(search->pick, stop.tid))
		return stop;
	pick_swallow_trap(&stop, -1);
	tracer_let_go(&stop);
	return (struct stop){0};
}

static struct error *search_for_stop(struct search *search, struct stop *stop)
{
	for (int64_t start_ns = clock_monotonic_ns(); search->waited_ns < GIVE_UP_NS;
	     search->waited_ns = clock_monotonic_ns() - start_ns) {
		*stop = (struct stop){0};
		TRY(poll_threads(search, stop));
		if (stop->tid && stop->kind != STOP_GONE)
			return NULL;
		if (search->pick->only_at_once)
			break;
		*stop = wait_for_chance(search);
		if (stop->tid)
			return NULL;
	}
	return error_new(ERROR_BUSY, "no thread can be stopped without the risk of cutting a blocking write or read "
				     "short; try again, or start the program with profctl run");
}

struct error *pick_stop(struct tracer *tracer, const struct pick *pick, struct stop *ret)
{
	g_autoptr(GHashTable) writers = g_hash_table_new(NULL, NULL);
	struct search search = {.tracer = tracer, .pick = pick, .writers = writers, .trigger_fd = -1};
	struct error *err = search_for_stop(&search, ret);
	fd_close(search.trigger_fd);
	TRY(err);
	pick_swallow_trap(ret, search.trigger_fd);
	return NULL;
}

struct error *pick_thread(struct tracer *tracer, const struct pick *pick, struct tracee *ret)
{
	*ret = (struct tracee){.mem_fd = -1};
	struct stop stop;
	TRY(pick_stop(tracer, pick, &stop));
	return tracee_hold(tracer, stop, ret);
}
