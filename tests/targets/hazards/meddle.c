/*
 * An injector that makes the classic mistakes from outside, until its target has ended, to show that the targets
 * notice. Usage: meddle PID stop|lose-restart|swallow|divert. x86-64.
 */
#include <sys/ptrace.h>
#include <sys/user.h>

#include "tests/targets/hazards/hazard.h"

static bool stopped(pid_t pid)
{
	int status;
	return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);
}

static void meddle(pid_t pid, const char *mistake)
{
	struct user_regs_struct saved, changed;
	if (strcmp(mistake, "swallow") != 0)
		ptrace(PTRACE_INTERRUPT, pid, 0, 0);
	if (!stopped(pid) || ptrace(PTRACE_GETREGS, pid, 0, &saved))
		return;
	changed = saved;
	if (strcmp(mistake, "lose-restart") == 0) {
		saved.orig_rax = -1;
	} else if (strcmp(mistake, "divert") == 0) { /* Runs something else, then puts every register back. */
		changed.rip = 0;
		ptrace(PTRACE_SETREGS, pid, 0, &changed);
		ptrace(PTRACE_CONT, pid, 0, 0);
		stopped(pid);
	}
	ptrace(PTRACE_SETREGS, pid, 0, &saved);
	ptrace(PTRACE_DETACH, pid, 0, 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	pid_t pid = atoi(argv[1]);
	for (int i = 0; i < 10000 && ptrace(PTRACE_SEIZE, pid, 0, 0) == 0; i++) {
		meddle(pid, argv[2]);
		usleep(1700);
	}
	return 0;
}
