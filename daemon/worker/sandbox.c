/* Takes from a worker all that it does not need for reading the descriptors it is given. */
#include "daemon/worker/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "daemon/worker/arch/arch.h"

#define NOBODY 65534

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define PERMIT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
/* Libraries try to open files and cope with failure, so a refusal must not kill. */
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), PERMIT
#define ALLOW_IF(call, argument, value) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 4), LOAD(args[argument]), \
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (value), 0, 1), PERMIT, LOAD(nr)
#define ALLOW_WITHOUT(call, argument, bits) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 4), LOAD(args[argument]), \
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, (bits), 1, 0), PERMIT, LOAD(nr)

static struct error *filter_system_calls(void)
{
	struct sock_filter program[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SANDBOX_AUDIT_ARCH, 1, 0),
		REFUSE,
		LOAD(nr),
		ALLOW(read),
		ALLOW(pread64),
		ALLOW(write),
		ALLOW(recvmsg),
		ALLOW(recvfrom),
		ALLOW(lseek),
		ALLOW(close),
		ALLOW(dup),
		ALLOW(fstat),
		ALLOW_IF(newfstatat, 3, AT_EMPTY_PATH), /* glibc's fstat(). */
		ALLOW_IF(fcntl, 1, F_GETFD),
		ALLOW_IF(fcntl, 1, F_GETFL),
		ALLOW_IF(fcntl, 1, F_DUPFD_CLOEXEC),
		ALLOW(brk),
		ALLOW_WITHOUT(mmap, 2, PROT_EXEC),
		ALLOW_WITHOUT(mprotect, 2, PROT_EXEC),
		ALLOW(mremap),
		ALLOW(munmap),
		ALLOW(madvise),
		ALLOW(mincore),
		ALLOW(futex),
		ALLOW(sched_yield),
		ALLOW(clock_gettime),
		ALLOW(getrandom),
		ALLOW(sysinfo), /* qsort() asks how much memory there is. */
		ALLOW(getpid),
		ALLOW(gettid),
		ALLOW_IF(tgkill, 0, getpid()), /* abort() */
		ALLOW(rt_sigaction),
		ALLOW(rt_sigprocmask),
		ALLOW(rt_sigreturn),
		ALLOW(sigaltstack),
		ALLOW(restart_syscall),
		ALLOW(exit),
		ALLOW(exit_group),
		REFUSE,
	};
	struct sock_fprog filter = {G_N_ELEMENTS(program), program};
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		return error_from_errno(errno, "install a seccomp filter");
	return NULL;
}

static struct error *drop_privileges(void)
{
	/*
	 * In a container, root may lack CAP_SETUID or have no other id to become. It then keeps its number, which opens
	 * nothing once the capabilities are gone and the filter is on.
	 */
	if (geteuid() == 0) {
		bool changed =
			!setgroups(0, NULL) && !setresgid(NOBODY, NOBODY, NOBODY) && !setresuid(NOBODY, NOBODY, NOBODY);
		if (!changed && errno != EPERM && errno != EINVAL)
			return error_from_errno(errno, "become nobody");
	}
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
	if (syscall(SYS_capset, &header, none))
		return error_from_errno(errno, "drop capabilities");
	/* Other processes of the same user must not reach the descriptors. */
	return prctl(PR_SET_DUMPABLE, 0) ? error_from_errno(errno, "forbid tracing") : NULL;
}

static struct error *lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;
	if (getrlimit(resource, &limit))
		return error_from_errno(errno, "read a resource limit");
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
	return setrlimit(resource, &limit) ? error_from_errno(errno, "lower a resource limit") : NULL;
}

/* When memory runs out, the kernel should pick a worker before any target. */
static void volunteer_for_oom_killer(void)
{
	CLEANUP(fd_close) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	UNUSED ssize_t written = fd < 0 ? 0 : write(fd, "1000", 4);
}

struct error *sandbox_enter(UNUSED uint32_t memory_mib)
{
	pid_t parent = getppid();
	volunteer_for_oom_killer();
	TRY(lower_limit(RLIMIT_CORE, 0));
#ifndef __SANITIZE_ADDRESS__ /* Its shadow memory would count; spawn.c has it enforce the cap itself. */
	/* Files mapped for reading do not count, and the kernel can take their pages back. */
	TRY(lower_limit(RLIMIT_DATA, (rlim_t)memory_mib << 20));
#endif
	TRY(drop_privileges());
	/* A change of ids clears this setting, so it comes after. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		return error_new(ERROR_GONE, "the daemon has ended");
	return filter_system_calls();
}
