/* Reads the host's memory without faulting. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/signal/safe.h"

/* Lives for one sample: what was readable then may not be later. */
struct peek {
	/* Known to be readable: the live part of the thread's own stack. */
	uint64_t start, size;
	uint64_t probed_page; /* The last other page found readable, or 0. */
	bool may_probe; /* Probing is a system call. */
	void (*leave)(void); /* If set, it is called where a probe is needed, and does not return. */
	/* Added to an address to find its bytes: 0 in a target; the daemon and tests walk copies of stacks. */
	uint64_t displacement;
};

/* Whether an aligned word outside the known range can be read. The agent defines it one way, the daemon another. */
SIGNAL_SAFE bool peek_probe(struct peek *peek, uint64_t addr);

static inline SIGNAL_SAFE bool peek_word(struct peek *peek, uint64_t addr, uint64_t *word)
{
	if (addr % sizeof(*word) || (addr - peek->start >= peek->size && !peek_probe(peek, addr)))
		return false;
	*word = *(const volatile uint64_t *)(addr + peek->displacement);
	return true;
}
