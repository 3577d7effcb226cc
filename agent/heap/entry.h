/*
 * Holds a new program between its loader and its own first instruction, until its slots are patched. The loader is
 * sent here by AT_ENTRY, so no text changes, and the program needs no tracer to get on.
 */
#pragma once

#include "agent/heap/state.h"

/* Calls entry_wait(), and jumps to what that returns with the registers that the loader set. */
void arch_held_entry(void) HIDDEN;
uint64_t entry_wait(void);
