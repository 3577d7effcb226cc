/* What a hook does when assembly alone cannot pass a call on. */
#include "agent/heap/hooks.h"

#include "agent/heap/blocks.h"
#include "agent/heap/countdown.h"
#include "agent/heap/journal.h"

struct heap_kept heap_kept;
struct heap_tables *_Atomic heap_active WIPED_ON_FORK;

typedef uint64_t allocator_function(uint64_t, uint64_t, uint64_t);

static uint64_t product(uint64_t a, uint64_t b)
{
	uint64_t result;
	return __builtin_mul_overflow(a, b, &result) ? UINT64_MAX : result;
}

static uint64_t size_asked(enum hook_shape shape, const uint64_t *args)
{
	switch (shape) {
	case SHAPE_REALLOC:
	case SHAPE_MEMALIGN:
		return args[1];
	case SHAPE_REALLOC_ARRAY:
		return product(args[1], args[2]);
	case SHAPE_CALLOC:
		return product(args[0], args[1]);
	case SHAPE_POSIX_MEMALIGN:
		return args[2];
	default:
		return args[0];
	}
}

/* Some functions pass the request on through another slot, as musl's calloc does: that must not count again. */
static uint64_t call_allocator(struct heap_thread *thread, struct arch_call *call, const struct hook_chain *chain)
{
	/* The C++ unwinder cannot see the agent, so nothing may be thrown through this frame. */
	uint64_t function = chain->shape == SHAPE_NEW ? chain->nothrow_function : chain->function;
	uint64_t countdown = thread->countdown;
	thread->countdown = INT64_MAX;
	call->result = ((allocator_function *)function)(call->args[0], call->args[1], call->args[2]);
	thread->countdown = countdown;
	if (chain->shape == SHAPE_POSIX_MEMALIGN)
		return (int)call->result ? 0 : *(const uint64_t *)call->args[0];
	return call->result;
}

/* Another thread can be given the old address before the call returns, so its end is numbered first. */
static uint64_t call_resizer(struct heap_tables *tables, struct heap_thread *thread, struct arch_call *call,
			     const struct hook_chain *chain, uint64_t size)
{
	uint64_t old = call->args[0];
	if (!blocks_remove(tables, old))
		return call_allocator(thread, call, chain);
	uint64_t sequence = journal_next_number(tables, thread);
	uint64_t block = call_allocator(thread, call, chain);
	if (block || !size)
		journal_add_free(tables, thread, old, sequence);
	else
		blocks_add(tables, old);
	return block;
}

uint64_t hooks_handle(struct arch_call *call, const struct hook_chain *chain)
{
	struct heap_tables *tables = atomic_load_explicit(&heap_active, memory_order_acquire);
	enum hook_shape shape = chain->shape;
	if (!tables)
		return chain->function;
	if (shape == SHAPE_FREE) {
		if (blocks_remove(tables, call->args[0]))
			journal_add_free(tables, countdown_of_thread(tables), call->args[0], 0);
		return chain->function;
	}
	struct heap_thread *thread = countdown_of_thread(tables);
	uint64_t size = size_asked(shape, call->args);
	uint64_t interval_bytes = countdown_spend(tables, thread, size);
	if (!interval_bytes && (shape == SHAPE_MALLOC || shape == SHAPE_NEW))
		return chain->function;

	bool resizes = shape == SHAPE_REALLOC || shape == SHAPE_REALLOC_ARRAY;
	uint64_t addr = resizes ? call_resizer(tables, thread, call, chain, size) : call_allocator(thread, call, chain);
	if (addr && interval_bytes)
		journal_add_allocation(tables, thread, call, addr, size, interval_bytes);
	return !addr && shape == SHAPE_NEW ? chain->function : 0;
}
