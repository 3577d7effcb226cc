/* What a hook does when assembly alone cannot pass a call on. */
#pragma once

#include "agent/heap/state.h"

/* The first hook; the others follow, HOOK_BYTES apart. */
extern const char arch_hooks[] HIDDEN;

/* Returns a function to jump to, with the arguments as they were; or 0, having set the call's result. */
uint64_t hooks_handle(struct arch_call *call, const struct hook_chain *chain);
