/* The set of sampled blocks that have not been freed. It takes no lock. */
#pragma once

#include "agent/heap/state.h"

/* False if there is no room. */
bool blocks_add(struct heap_tables *tables, uint64_t addr);
/* Whether the daemon should be told of this block's end. */
bool blocks_remove(struct heap_tables *tables, uint64_t addr);
void blocks_reset(struct heap_tables *tables, bool is_exact);
