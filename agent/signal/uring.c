/* Resumes a wait for io_uring that a tick has interrupted. */
#include "agent/signal/uring.h"

#include <errno.h>

#define ENTER_GETEVENTS 1
#define ENTER_REGISTERED_RING 16
#define MAX_COMPLETIONS 65536
#define MAX_FLAGS 4095

/* The call's number is lost, so it is told by its arguments, and by the kernel's taking the first for a ring. */
static bool was_waiting(const ucontext_t *context)
{
	uint64_t args[4];
	if (!arch_context_failed_call(context, EINTR, args))
		return false;
	uint32_t to_submit = args[1], to_complete = args[2], flags = args[3];
	if (to_submit || !to_complete || to_complete > MAX_COMPLETIONS || !(flags & ENTER_GETEVENTS) ||
	    flags > MAX_FLAGS)
		return false;
	return state_allows(ALLOW_URING) && !SYSCALL(io_uring_enter, args[0], 0, 0, flags & ENTER_REGISTERED_RING);
}

/* The program may just have begun to catch it. */
static bool other_signal_follows(const ucontext_t *context)
{
	uint64_t pending = 0, open = ~context->uc_sigmask.__val[0] & ~(UINT64_C(1) << (agent_kept.signal - 1));
	return SYSCALL(rt_sigpending, &pending, sizeof(pending)) || pending & open;
}

SIGNAL_SAFE void uring_resume_wait(ucontext_t *context)
{
	if (was_waiting(context) && !other_signal_follows(context))
		arch_context_call_again(context, SYS_io_uring_enter);
}
