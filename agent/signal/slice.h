/* What the daemon needs to finish a walk that the agent cannot: the registers and a copy of the stack. */
#pragma once

#include "agent/signal/lane.h"

struct slice {
	struct wire_slice wire;
	uint64_t readable_bytes; /* From its stack_addr on. */
	uint64_t unfiltered_bytes; /* In so many of them, every word that may be an address is sent. */
};

/* Fills in *slice, which must be zeroed, with the size that its stack will take. */
SIGNAL_SAFE void slice_describe(struct lane *lane, const struct walk *walk, struct slice *slice);
/* For a ring that has no room for the stack. */
SIGNAL_SAFE void slice_drop_stack(struct slice *slice);
SIGNAL_SAFE void slice_put(struct lane *lane, const struct slice *slice);
