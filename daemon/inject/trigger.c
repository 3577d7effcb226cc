/* A perf event of ours that signals one thread of a target. */
#include "daemon/inject/trigger.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/cleanup.h"

int trigger_open(pid_t tid, int signal, uint64_t period_ns)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = period_ns,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.remove_on_exec = 1,
	};
	CLEANUP(fd_close) int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0 || fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) || fcntl(fd, F_SETSIG, signal) ||
	    fcntl(fd, F_SETFL, O_ASYNC))
		return -1;
	return TAKE_FD(fd);
}

void trigger_grant(int fd, int signals)
{
	ioctl(fd, PERF_EVENT_IOC_REFRESH, signals);
}
