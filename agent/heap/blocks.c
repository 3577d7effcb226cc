/* The set of sampled blocks that have not been freed. */
#include "agent/heap/blocks.h"

static _Atomic uint64_t *window_of(struct heap_tables *tables, uint32_t cell)
{
	return &tables->blocks[(size_t)cell * HEAP_BLOCKS_PER_CELL];
}

static bool replace(_Atomic uint64_t *window, uint64_t old, uint64_t new)
{
	for (unsigned i = 0; i < HEAP_BLOCK_WINDOW; i++) {
		uint64_t found = atomic_load_explicit(&window[i], memory_order_relaxed);
		if (found == old && atomic_compare_exchange_strong(&window[i], &found, new))
			return true;
	}
	return false;
}

bool blocks_add(struct heap_tables *tables, uint64_t addr)
{
	if (tables->is_exact)
		return true;
	/* It is still there if its last free was missed. */
	blocks_remove(tables, addr);
	uint32_t cell = heap_cell(addr);
	if (!replace(window_of(tables, cell), 0, addr))
		return false;
	tables->cells[cell]++;
	return true;
}

bool blocks_remove(struct heap_tables *tables, uint64_t addr)
{
	uint32_t cell = heap_cell(addr);
	if (!addr || !tables->cells[cell])
		return false;
	if (tables->is_exact)
		return true;
	if (!replace(window_of(tables, cell), addr, 0))
		return false;
	tables->cells[cell]--;
	return true;
}

/* It writes only what must change, so that pages that were never used stay unused. */
void blocks_reset(struct heap_tables *tables, bool is_exact)
{
	for (uint32_t cell = 0; cell < HEAP_CELLS; cell++) {
		uint8_t count = tables->cells[cell];
		for (unsigned i = 0; count && !tables->is_exact && i < HEAP_BLOCK_WINDOW; i++)
			atomic_store_explicit(&window_of(tables, cell)[i], 0, memory_order_relaxed);
		if (count != is_exact)
			atomic_store_explicit(&tables->cells[cell], is_exact, memory_order_relaxed);
	}
	tables->is_exact = is_exact;
}
