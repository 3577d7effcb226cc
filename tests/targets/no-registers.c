/* A library to preload into a tracer, for which each stopped thread then ends just before its registers are read. */
#include <errno.h>
#include <linux/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

long ptrace(int request, pid_t tid, void *addr, void *data)
{
	if (request != PTRACE_GETREGSET)
		return syscall(SYS_ptrace, request, tid, addr, data);
	errno = ESRCH;
	return -1;
}
