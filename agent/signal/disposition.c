/* Holds one signal of the target's, and gives it back. */
#include "agent/signal/disposition.h"

#include "agent/signal/tick.h"

#define KERNEL_SA_RESTORER 0x04000000

static long set_action(int signal, const struct kernel_sigaction *action, struct kernel_sigaction *old)
{
	return SYSCALL(rt_sigaction, signal, action, old, sizeof(action->mask));
}

long disposition_take(int signal)
{
	struct kernel_sigaction ours = {
		.flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | KERNEL_SA_RESTORER,
		.mask = ~UINT64_C(0),
	};
	/* In the initializer, clang would copy them from a constant that needs relocating. */
	ours.handler = tick_handle;
	ours.restorer = arch_sigreturn;
	struct kernel_sigaction old = {0};
	long result = set_action(signal, &ours, &old);
	if (result)
		return result;
	/* A program can put our handler back after we have left, having saved it. */
	agent_kept.old_action = old.handler == tick_handle ? (struct kernel_sigaction){0} : old;
	agent_kept.signal = signal;
	return 0;
}

SIGNAL_SAFE enum agent_disposition disposition_check(void)
{
	struct kernel_sigaction now = {0};
	if (!agent_kept.signal || set_action(agent_kept.signal, NULL, &now))
		return DISPOSITION_THEIRS;
	if (now.handler == tick_handle)
		return DISPOSITION_OURS;
	return now.handler ? DISPOSITION_THEIRS : DISPOSITION_DEFAULT;
}

SIGNAL_SAFE void disposition_restore(void)
{
	if (disposition_check() == DISPOSITION_OURS) {
		struct kernel_sigaction ignore = {.handler = (void *)SIG_IGN};
		set_action(agent_kept.signal, &ignore, NULL);
		set_action(agent_kept.signal, &agent_kept.old_action, NULL);
	}
	agent_kept.signal = 0;
}
