/* A perf event that signals one thread of a target. */
#include "daemon/inject/trigger.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/pidfd.h"
#include "daemon/inject/kernel_bugs.h"
#include "daemon/inject/trigger_holder.h"

static bool aim(int fd, pid_t tid, int signal)
{
	return !fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) && !fcntl(fd, F_SETSIG, signal) &&
	       !fcntl(fd, F_SETFL, O_ASYNC);
}

struct perf_event_attr trigger_clock(uint64_t period_ns)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = period_ns,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
}

int trigger_open(struct perf_event_attr event, pid_t tid, int signal)
{
	CLEANUP(error_free) struct error *bug = kernel_bugs_check_perf_events();
	if (bug) {
		errno = EOPNOTSUPP;
		return -1;
	}
	CLEANUP(fd_close) int fd = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd >= 0 && aim(fd, tid, signal) ? TAKE_FD(fd) : -1;
}

/*
 * perf_event_open() lets an exec go on before it has put the event on its owner's list. If remove_on_exec then takes
 * the event off that list, the kernel crashes. So that flag is only for a thread whose exec cannot come in between.
 */
int trigger_open_held(struct perf_event_attr event, const struct tracee *tracee, int signal)
{
	event.remove_on_exec = 1;
	if (!tracer_block_exec(tracee->tid))
		return -1;
	int fd = trigger_open(event, tracee->tid, signal);
	tracer_unblock_exec(tracee->tracer, tracee->tid);
	return fd;
}

int trigger_open_trial(struct perf_event_attr event)
{
	event.remove_on_exec = 1;
	return trigger_open(event, gettid(), SIGURG);
}

void trigger_start_traced(int fd)
{
	ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* Once started, an event is open only in the holder. Here its number stays taken by a pidfd for that process. */
struct error *trigger_start(int fd)
{
	return error_wrap(trigger_holder_give(fd), "start a perf event");
}

void trigger_renew_lease(void)
{
	trigger_holder_renew();
}

void trigger_close(int fd)
{
	if (fd < 0)
		return;
	/* The holder closes it when it next runs, but the caller may be about to remove the signal's handler. */
	CLEANUP(fd_close) int event_fd = pidfd_getfd(fd, fd, 0);
	if (event_fd >= 0) {
		fcntl(event_fd, F_SETFL, 0);
		ioctl(event_fd, PERF_EVENT_IOC_DISABLE, 0);
	}
	trigger_holder_drop(fd);
	close(fd);
}
