/* Asks the kernel whether a page of the host can be read. */
#include "agent/signal/peek.h"

#include <errno.h>

#include "agent/arch/arch.h"

SIGNAL_SAFE bool peek_probe(struct peek *peek, uint64_t addr)
{
	uint64_t page = addr & ~(ARCH_PAGE_SIZE - 1);
	if (!page)
		return false;
	if (page == peek->probed_page)
		return true;
	if (peek->may_probe && peek->leave)
		peek->leave();
	/* The kernel copies the set in before it rejects the bad "how", so only EINVAL means that it could. */
	if (!peek->may_probe || SYSCALL(rt_sigprocmask, -1, addr, NULL, sizeof(uint64_t)) != -EINVAL)
		return false;
	peek->probed_page = page;
	return true;
}
