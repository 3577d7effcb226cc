/* Points the target's slots at hooks, and back. */
#pragma once

#include "agent/heap/state.h"

/* Call it inside the gate, with the hooks' memory mapped. */
enum patch_result slots_patch(const struct heap_slot *slot, const struct hook_chain *chain);
/* Makes the hooks inert, and restores each slot that still holds one. */
SIGNAL_SAFE void slots_restore_all(void);

/* For when the system calls that restoring takes are forbidden. The hooks stay, and only pass calls on. */
static inline SIGNAL_SAFE void slots_abandon(void)
{
	heap_kept.patched_count = 0;
}
