/* Gets the agent running in a process. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/random.h>

#include "common/clock.h"
#include "daemon/inject/files.h"
#include "daemon/inject/image.h"
#include "daemon/inject/lease.h"
#include "daemon/inject/pick.h"
#include "daemon/inject/refusal.h"
#include "daemon/inject/session.h"
#include "daemon/inject/signals.h"
#include "daemon/inject/trigger.h"

#define EXEC_DEADLINE_NS (30 * NS_PER_S)
/* Of what is left under a limit, we take at most one part in this many. */
#define SHARE 4

static struct error *take_shares(struct link *link, int live_fd, const struct proc_status *status)
{
	uint64_t timers = status->queued_signal_limit - MIN(status->queued_signals, status->queued_signal_limit);
	link->max_slots = MIN(timers / SHARE / 2, SHARED_MAX_THREADS); /* A thread can have a trap timer as well. */
	if (!link->max_slots)
		return error_new(ERROR_FULL,
				 "its user is near RLIMIT_SIGPENDING, which also limits timers; raise that limit");

	link->stack_limit_bytes = proc_limit(live_fd, "Max stack size");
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
	link->is_compact = status->locked_bytes || room / SHARE < 2 * link->arena_size;
	uint64_t need = image_get()->end_offset + sizeof(struct shared) +
			(link->is_compact ? OWN_ARENA_BYTES : link->arena_size);
	if (need + (1 << 20) > room / SHARE)
		return error_new(ERROR_FULL, "it is within %" G_GUINT64_FORMAT " MiB of its %s; raise that limit",
				 room >> 20, limit_name);
	link->stack_bytes_left = room / SHARE - need;
	return NULL;
}

static struct error *choose_signal(struct link *link)
{
	struct signal_use use;
	TRY(signals_survey(link->proc_fd, link->mem_fd, &use));
	link->signal = signals_choose(&use, link->is_go, 0);
	return NULL;
}

static struct error *no_free_signal(void)
{
	return error_new(ERROR_UNSUPPORTED, "it handles or waits for every signal that profd could use");
}

/* The kernel writes the auxiliary vector only once it has mapped all of a new image. */
static bool is_being_loaded(int live_fd)
{
	CLEANUP(fd_close) int fd = proc_open_file(live_fd, 0, "auxv", O_RDONLY);
	uint64_t first_type;
	return fd >= 0 && read(fd, &first_type, sizeof(first_type)) == sizeof(first_type) && !first_type;
}

static struct error *exec_intervened(void)
{
	return error_new(ERROR_BUSY, "it called exec during the attach");
}

static struct error *survey_image(struct link *link, struct maps **maps)
{
	CLEANUP(fd_close) int live_fd = -1;
	TRY(proc_open_live(link->proc_fd, &live_fd));
	link->mem_fd = proc_open_file(live_fd, 0, "mem", O_RDWR);
	if (link->mem_fd < 0)
		return errno == EACCES ? refusal_not_permitted(link->proc_fd) : error_new(ERROR_GONE, "it has exited");
	if (is_being_loaded(live_fd))
		return exec_intervened();
	struct proc_status status;
	TRY(proc_status(live_fd, 0, &status));
	link->ns_pid = status.ns_pid;
	link->uid = status.uid;
	link->in_pid_namespace = status.in_pid_namespace;
	TRY(maps_read(live_fd, maps));
	TRY(lease_check(*maps, link->mem_fd, link->ns_pid));
	TRY(stub_find_site(*maps, link->mem_fd, &link->site));
	TRY(take_shares(link, live_fd, &status));
	identity_read(link->pid, link->proc_fd, &link->identity);
	link->image_addr = image_find(*maps);
	TRY(choose_signal(link));
	return link->signal || link->image_addr ? NULL : no_free_signal();
}

/* All that can be learnt without stopping a thread. What was read across an exec is no reason to refuse. */
static struct error *survey(struct link *link, struct maps **maps)
{
	CLEANUP(error_free) struct error *err = survey_image(link, maps);
	if (err && error_kind(err) != ERROR_GONE && link->mem_fd >= 0 && proc_memory_is_gone(link->mem_fd))
		return exec_intervened();
	return TAKE(err);
}

/* mem_fd is open by the check, so an exec after it shows when a thread is held. */
static struct error *prepare(struct link *link, struct maps **maps)
{
	TRY(survey(link, maps));
	TRY(access_check(&link->caller, link->proc_fd));
	return files_prepare(link);
}

struct error *link_foresee(struct link *link)
{
	CLEANUP(maps_free) struct maps *maps = NULL;
	return survey(link, &maps);
}

/* A forked child has its parent's handler and socket, and a dead daemon can have left anything. */
static struct error *clear_leftovers(struct link *link, struct tracee *tracee)
{
	uint64_t session;
	TRY(session_read(link, tracee, &session));
	if (session) {
		TRY(session_stop(link, tracee, link->denied));
		TRY(choose_signal(link));
	}
	return link->signal ? NULL : no_free_signal();
}

static struct error *start_agent(struct link *link, struct tracee *tracee, int image_fd)
{
	TRY(files_connect(link, tracee, image_fd));
	link_set_allowed(link, false);
	struct agent_command command = {
		.op = AGENT_START,
		.signal = link->signal,
		.clock = link->user_clock ? 1 : 2,
		.arena_size = link->arena_size,
		.clock_function = link->site.clock_function,
	};
	int64_t before_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
	TRY(session_run(link, tracee, &command));
	if (command.now_ns < before_ns || command.now_ns > clock_monotonic_ns())
		link->clock_offset_ns = CLAMP(command.now_ns, 0, INT64_MAX / 2) - before_ns;
	link_renew_lease(link);
	stub_put_doorplate(tracee, &link->site, link->image_addr + image_get()->events_offset);
	return NULL;
}

static struct error *inject(struct link *link, struct tracee *tracee, const struct maps *maps, struct arm_order *first)
{
	if (proc_memory_is_gone(link->mem_fd))
		return exec_intervened();
	TRY(session_admit(link, tracee, CALLS_CORE | CALLS_SETUP, &link->denied));
	int image_fd = -1;
	TRY(link->image_addr ? clear_leftovers(link, tracee)
			     : image_load(tracee, link->site.name_addr, &link->image_addr, &image_fd));
	link->use_trigger &= link->signal == SIGURG;
	struct error *err = start_agent(link, tracee, image_fd);
	if (err) {
		error_free(session_stop(link, tracee, link->denied));
		return err;
	}
	if (link->holds_entry && !(link->denied & CALLS_HOOKS))
		error_free(session_run(
			link, tracee,
			&(struct agent_command){.op = AGENT_HOLD_ENTRY, .thread_sp = cpu_sp(&tracee->home)}));
	first->tid = tracee->tid;
	session_arm(link, tracee, maps, link->denied, first);
	return NULL;
}

static struct error *hold_after_exec(struct tracer *tracer, void (*may_exec)(void *), void *context, struct tracee *ret)
{
	pid_t pid = tracer_pid(tracer);
	TRY(tracer_seize(tracer, pid));
	may_exec(context);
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
static struct error *explain_loss(const struct link *link, struct error *err)
{
	if (!err || error_kind(err) != ERROR_GONE)
		return err;
	/* While another thread's exec replaces the main one, that shows as a zombie, but not as the only thread. */
	struct proc_status status;
	CLEANUP(error_free) struct error *exited = proc_status(link->proc_fd, 0, &status);
	if (exited || (!status.size_bytes && status.threads == 1))
		return err;
	error_free(err);
	return error_new(ERROR_BUSY, "a thread ended or called exec during the attach; try again");
}

static struct error *hold_running(struct link *link, struct tracer *tracer, struct maps **maps, struct tracee *ret)
{
	TRY(refusal_check(link->pid, link->proc_fd));
	TRY(prepare(link, maps));
	stub_prepare_site(&link->site, link->mem_fd);
	return pick_thread(tracer, &(struct pick){.is_go = link->is_go}, ret);
}

struct error *link_start(struct link *link, void (*may_exec)(void *), void *context, struct arm_order *first)
{
	*first = (struct arm_order){.trigger_fd = -1};
	/* Two daemons must not use the stub at once, and neither holds a lease yet. */
	CLEANUP(fd_close) int lock_fd = proc_open_file(link->proc_fd, 0, ".", O_RDONLY);
	if (lock_fd >= 0 && flock(lock_fd, LOCK_EX | LOCK_NB))
		return error_new(ERROR_BUSY, "another profd is attaching to it");
	if (getrandom(&link->session, sizeof(link->session), 0) < 0)
		return error_from_errno(errno, "get random bytes");
	if (link->use_trigger) {
		CLEANUP(fd_close) int trial_fd = trigger_open(link->pid, SIGURG, link->period_ns);
		link->use_trigger = trial_fd >= 0;
	}
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	TRY(tracer_new(link->pid, link->proc_fd, &tracer));

	CLEANUP(maps_free) struct maps *maps = NULL;
	struct tracee tracee = {0};
	struct error *err = NULL;
	if (may_exec) {
		TRY(hold_after_exec(tracer, may_exec, context, &tracee));
		err = prepare(link, &maps);
	} else {
		TRY(explain_loss(link, hold_running(link, tracer, &maps, &tracee)));
	}
	return explain_loss(link, tracee_finish(&tracee, err ? err : inject(link, &tracee, maps, first)));
}
