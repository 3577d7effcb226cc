/* What a hook does when assembly alone cannot pass a call on. */
#pragma once

#include "agent/heap/state.h"

extern const char arch_free_hooks[HOOKS_OF_A_KIND][FREE_HOOK_BYTES] HIDDEN;
extern const char arch_malloc_hooks[HOOKS_OF_A_KIND][MALLOC_HOOK_BYTES] HIDDEN;
extern const char arch_other_hooks[HOOKS_OF_A_KIND][OTHER_HOOK_BYTES] HIDDEN;

/* Returns a function to jump to, with the arguments as they were; or 0, having set the call's result. */
uint64_t hooks_handle(struct arch_call *call, const struct hook_chain *chain);
