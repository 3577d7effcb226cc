/* Examines what this kernel and this daemon's privileges allow, whatever the target. */
#include "daemon/doctor/host_checks.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "common/clock.h"
#include "daemon/doctor/findings.h"
#include "daemon/inject/kernel_bugs.h"
#include "daemon/inject/refusal.h"
#include "daemon/inject/stub.h"
#include "daemon/inject/trigger.h"
#include "daemon/target/security_module.h"

static bool has_capability(int number)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
	return !syscall(SYS_capget, &header, sets) && sets[CAP_TO_INDEX(number)].effective & CAP_TO_MASK(number);
}

bool host_may_read_filters(void)
{
	return has_capability(CAP_SYS_ADMIN) && prctl(PR_GET_SECCOMP) <= 0;
}

static void examine_kernel(json_t *findings)
{
	struct utsname names;
	uname(&names);
	CLEANUP(error_free) struct error *bug = kernel_bugs_check_thread_timers();
	if (strverscmp(names.release, "5.10") < 0)
		findings_add(findings, "kernel", FINDING_WARNING,
			     "Linux %s can end a system call early to deliver a tick; use 5.10 or later",
			     names.release);
	else if (bug)
		findings_add(findings, "kernel", FINDING_WARNING, "%s", error_message(bug));
	else
		findings_add(findings, "kernel", FINDING_OK, "Linux %s", names.release);

	struct timespec tick;
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	findings_add(findings, "cpu clock", FINDING_OK, "up to %" G_GINT64_FORMAT " samples a second for each thread",
		     (NS_PER_S + tick.tv_nsec / 2) / tick.tv_nsec);
}

static void examine_ptrace(json_t *findings)
{
	g_autofree char *text = NULL;
	int scope = g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL) ? atoi(text) : 0;
	bool capable = has_capability(CAP_SYS_PTRACE);
	struct security_label own = security_label_of_self();
	if (selinux_denies_ptrace())
		findings_add(findings, "ptrace", FINDING_PROBLEM,
			     "SELinux forbids it to all; run setsebool deny_ptrace off");
	else if (scope >= 3)
		findings_add(findings, "ptrace", FINDING_PROBLEM,
			     "kernel.yama.ptrace_scope is 3, which forbids it to all; lower it, and reboot");
	else if (*own.text)
		findings_add(
			findings, "ptrace", FINDING_WARNING,
			"profd is confined by %s, which can forbid it to trace other processes; run profd unconfined",
			own.text);
	else if (capable)
		findings_add(findings, "ptrace", FINDING_OK, "profd may trace any process");
	else if (scope == 2)
		findings_add(findings, "ptrace", FINDING_PROBLEM,
			     "kernel.yama.ptrace_scope is 2, which takes CAP_SYS_PTRACE; start the system's profd");
	else if (scope == 1)
		findings_add(findings, "ptrace", FINDING_WARNING,
			     "kernel.yama.ptrace_scope is 1, so only profctl run works; to attach, start the system's "
			     "profd");
	else
		findings_add(findings, "ptrace", FINDING_OK, "profd may trace the processes of user %u", geteuid());
}

static void examine_seccomp(json_t *findings)
{
	if (host_may_read_filters())
		findings_add(findings, "seccomp", FINDING_OK, "profd may read a target's filters");
	else
		findings_add(findings, "seccomp", FINDING_WARNING,
			     "a target with a filter of its own gets no agent; run profd as root, under no filter");
}

/* The event is never enabled. */
static void examine_perf_events(json_t *findings)
{
	CLEANUP(error_free) struct error *bug = kernel_bugs_check_perf_events();
	CLEANUP(fd_close) int fd = trigger_open_trial(trigger_clock(NS_PER_MS));
	if (fd >= 0) {
		findings_add(findings, "perf events", FINDING_OK, "available");
		return;
	}
	if (errno == EINVAL) {
		findings_add(findings, "perf events", FINDING_WARNING,
			     "this kernel is too old to remove an event at exec, so --clock user is held to the cpu "
			     "clock's rate, and resident memory lacks script frames; use Linux 5.13 or later");
		return;
	}
	const char *cause = g_strerror(errno),
		   *remedy = "use the system's profd, or set kernel.perf_event_paranoid to 2";
	if (bug) {
		cause = error_message(bug);
		remedy = "update the kernel";
	} else if (errno == ENOSYS) {
		cause = "this kernel or container has none";
		remedy = "allow the system call perf_event_open";
	}
	findings_add(findings, "perf events", FINDING_WARNING,
		     "%s, so short threads and children are not sampled, --clock user is held to the cpu clock's rate, "
		     "and attaching may have to interrupt "
		     "a running thread; %s",
		     cause, remedy);
}

static struct error *find_own_stub_site(void)
{
	CLEANUP(fd_close) int proc_fd = -1;
	CLEANUP(maps_free) struct maps *maps = NULL;
	TRY(proc_open(getpid(), &proc_fd));
	CLEANUP(target_unref) struct target *self = target_new(getpid(), proc_fd, &(struct caller){0});
	TRY(target_open(self));
	TRY(target_read_maps(self, &maps));
	struct stub_site site;
	return stub_find_site(maps, target_mem_fd(self), &site);
}

static void examine_proc(json_t *findings)
{
	if (findings_add_error(findings, "/proc", find_own_stub_site() ?: refusal_if_memory_is_protected()))
		return;
	if (access("/proc/thread-self/schedstat", R_OK))
		findings_add(findings, "/proc", FINDING_PROBLEM,
			     "it shows no CPU time for threads; use a kernel with CONFIG_SCHED_INFO");
	else if (access("/proc/thread-self/children", R_OK))
		findings_add(findings, "/proc", FINDING_WARNING,
			     "it lists no children, so none is followed; use a kernel with CONFIG_PROC_CHILDREN");
	else
		findings_add(findings, "/proc", FINDING_OK, "it shows threads, their time and their children");
}

void host_checks_run(json_t *findings)
{
	examine_kernel(findings);
	examine_ptrace(findings);
	examine_seccomp(findings);
	examine_perf_events(findings);
	examine_proc(findings);
}
