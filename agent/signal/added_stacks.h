/* The alternate signal stacks that the agent gives to threads that have none. */
#pragma once

#include "agent/signal/state.h"

/* The number of the added stack at this address, or 0 if it is not one of ours. */
SIGNAL_SAFE uint32_t added_stacks_find(uint64_t addr);
/*
 * Installs one in the calling thread, and returns its number or a negated errno. It maps a new one only if may_map is
 * set and no unused one is large enough; *mapped then says so. sp is where the thread was stopped.
 */
long added_stacks_install(int tid, uint64_t sp, uint64_t size, bool may_map, uint32_t *mapped);
SIGNAL_SAFE struct signal_stack added_stacks_get(uint32_t number);
/*
 * Gives up the stack that the calling thread has installed. The caller then disables it. Returns false if the thread
 * must keep it.
 */
SIGNAL_SAFE bool added_stacks_release(uint32_t number);
/* Does all that for the calling thread, if it has one of ours, in a command. */
void added_stacks_remove_own(void);
