/* Reasons not to touch a process, found by reading /proc alone. */
#include "daemon/inject/refusal.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct error *refusal_if_traced(const struct proc_status *status)
{
	if (!status->tracer)
		return NULL;
	CLEANUP(fd_close) int fd = -1;
	struct proc_status tracer = {0};
	CLEANUP(error_free) struct error *err = proc_open(status->tracer, &fd);
	if (err || (err = proc_status(fd, 0, &tracer)) || tracer.pid == getpid())
		return error_new(ERROR_BUSY, "it is being traced by process %d", status->tracer);
	return error_new(ERROR_DENIED, "it is being traced by process %d (%s); detach that first", tracer.pid,
			 tracer.name);
}

struct error *refusal_if_filtered(const struct seccomp_verdict *verdict, uint32_t needed)
{
	if (!(verdict->denied_groups & needed))
		return NULL;
	return error_new(ERROR_DENIED, "its seccomp filter forbids %s, which the agent needs; allow that call",
			 verdict->denied_calls[__builtin_ctz(verdict->denied_groups & needed)]);
}

struct error *refusal_not_permitted(int proc_fd)
{
	/* The files of a process that is not dumpable belong to root: proc(5). Then Yama is not what is in the way. */
	struct stat file;
	if (geteuid() && !fstatat(proc_fd, "status", &file, 0) && file.st_uid != geteuid())
		return error_new(
			ERROR_DENIED,
			"no permission to trace it: it is setuid, another user's or not dumpable; run as root");
	g_autofree char *scope = NULL;
	if (g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL) && atoi(scope) > 0)
		return error_new(ERROR_DENIED,
				 "no permission to trace it: kernel.yama.ptrace_scope is %d; use the system's profd, "
				 "or start the program with profctl run",
				 atoi(scope));
	return error_new(ERROR_DENIED, "no permission to trace it; run as its user or as root, with CAP_SYS_PTRACE");
}

static struct error *check_executable(int proc_fd)
{
	CLEANUP(fd_close) int live_fd = -1;
	TRY(proc_open_live(proc_fd, &live_fd));
	CLEANUP(fd_close) int mem_fd = proc_open_file(live_fd, 0, "mem", O_RDONLY);
	if (mem_fd < 0)
		return errno == EACCES || errno == EPERM ? refusal_not_permitted(proc_fd)
							 : error_new(ERROR_GONE, "it has exited");
	/* A program that we may run but not read is told by its registers instead, once a thread is stopped. */
	CLEANUP(fd_close) int exe_fd = proc_open_file(live_fd, 0, "exe", O_RDONLY);
	unsigned char ident[EI_NIDENT];
	if (exe_fd >= 0 && read(exe_fd, ident, sizeof(ident)) == sizeof(ident) && ident[EI_CLASS] == ELFCLASS32)
		return error_new(ERROR_UNSUPPORTED, "it is a 32-bit process; profd records only 64-bit ones");
	return NULL;
}

struct error *refusal_check_kind(pid_t pid, int proc_fd)
{
	struct proc_stat stat;
	struct proc_status status;
	TRY(proc_stat(proc_fd, 0, &stat));
	TRY(proc_status(proc_fd, 0, &status));
	if (stat.is_kernel_thread)
		return error_new(ERROR_UNSUPPORTED, "it is a kernel thread; profd records only user processes");
	if (status.pid != pid)
		return error_new(ERROR_INVALID, "it is a thread; attach to its process, %d", status.pid);
	if (status.state == 'Z' && status.threads <= 1)
		return error_new(ERROR_GONE, "it is a zombie: it has exited, and its parent has not waited for it");
	return NULL;
}

struct error *refusal_check(pid_t pid, int proc_fd)
{
	TRY(refusal_check_kind(pid, proc_fd));
	TRY(check_executable(proc_fd));
	struct proc_status status;
	TRY(proc_status(proc_fd, 0, &status));
	TRY(refusal_if_traced(&status));
	if (status.has_shadow_stack)
		return error_new(ERROR_UNSUPPORTED,
				 "it runs with a shadow stack, under which profd's agent is untested; "
				 "start it without glibc.cpu.hwcaps=SHSTK");
	if (syscall(SYS_kcmp, pid, status.parent, KCMP_VM, 0, 0) == 0)
		return error_new(ERROR_BUSY, "it shares the memory of its parent, %d, as after vfork", status.parent);
	return NULL;
}
