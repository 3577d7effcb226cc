/* Tells the daemon of sampled allocations and of their frees. */
#include "agent/heap/journal.h"

#include "agent/heap/blocks.h"
#include "agent/heap/caller.h"
#include "agent/signal/events.h"
#include "agent/signal/gate.h"
#include "agent/signal/lane.h"

/* When everything is to be recorded, a thread waits this long for the daemon to make room. */
#define PATIENCE_NS INT64_C(2000000000)
#define PAUSES_BETWEEN_TRIES 500

struct entry {
	struct wire_block block;
	const struct arch_call *call; /* NULL for a free. */
	uint64_t size;
	int64_t since_ns; /* Of the first try. */
};

static bool write_free(const struct entry *entry, const struct sample_request *request)
{
	struct lane *lane = lane_take();
	if (!lane)
		return false;
	lane->is_quiet = request->is_quiet;
	bool fits = lane_reserve(lane, sizeof(entry->block));
	if (fits) {
		lane_put(lane, &entry->block, sizeof(entry->block));
		lane_commit(lane, false);
	}
	lane_give_back(lane);
	return fits;
}

static bool write_allocation(struct heap_thread *thread, const struct entry *entry, struct sample_request *request)
{
	request->sdk_thread = request->tid ? events_find_thread(request->tid) : NULL;
	if (request->sdk_thread && request->sdk_thread->pauses)
		return true;
	arch_call_regs(entry->call, &request->regs);
	caller_find_stack(thread, request);
	request->kind = WIRE_ALLOCATION;
	request->weight = entry->size;
	request->part = &entry->block.header;
	return sample_take(request);
}

/* Returns whether that is the end of it. */
static bool try_to_write(struct heap_tables *tables, struct heap_thread *thread, struct entry *entry,
			 struct sample_request *request)
{
	struct shared *shared = agent_live.shared;
	if (shared->stop)
		return true;
	request->time_ns = state_now_ns(false);
	entry->since_ns = entry->since_ns ?: request->time_ns;
	uint64_t interval_bytes = shared->heap.interval_bytes;
	if (interval_bytes != tables->interval_bytes)
		tables->interval_bytes = interval_bytes;

	if (request->time_ns <= shared->lease.agent_until_ns) {
		if (entry->call ? write_allocation(thread, entry, request) : write_free(entry, request))
			return true;
		if (tables->is_exact && request->time_ns - entry->since_ns < PATIENCE_NS)
			return false;
	}
	state_count(entry->call ? &shared->heap.lost_allocations : &shared->heap.lost_frees, 1);
	if (entry->call)
		blocks_remove(tables, entry->block.addr);
	return true;
}

static void add(struct heap_tables *tables, struct heap_thread *thread, struct entry *entry)
{
	while (gate_enter()) {
		struct sample_request request = {.needs_slice = tables->is_exact};
		caller_identify(thread, &request);
		/* A handler of the program's that forked in here would leave its child without the shared memory. */
		uint64_t all = UINT64_MAX, mask;
		bool is_masked = !request.is_quiet && !SYSCALL(rt_sigprocmask, SIG_BLOCK, &all, &mask, sizeof(mask));
		bool is_over = try_to_write(tables, thread, entry, &request);
		gate_leave();
		if (is_masked)
			SYSCALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
		if (is_over)
			return;
		for (int i = 0; i < PAUSES_BETWEEN_TRIES; i++)
			arch_pause();
	}
}

uint64_t journal_next_number(void)
{
	if (!gate_enter())
		return 0;
	uint64_t sequence = ++agent_live.shared->heap.sequence;
	gate_leave();
	return sequence;
}

void journal_add_allocation(struct heap_tables *tables, struct heap_thread *thread, const struct arch_call *call,
			    uint64_t addr, uint64_t size, uint64_t interval_bytes)
{
	struct wire_block block = {
		.header = {sizeof(block), WIRE_PART_BLOCK},
		.addr = blocks_add(tables, addr) ? addr : 0,
		.sequence = journal_next_number(),
		.interval_bytes = interval_bytes,
	};
	add(tables, thread, &(struct entry){.block = block, .call = call, .size = size});
}

void journal_add_free(struct heap_tables *tables, struct heap_thread *thread, uint64_t addr, uint64_t sequence)
{
	struct wire_block block = {.header = {sizeof(block), WIRE_FREE}, .addr = addr, .sequence = sequence};
	add(tables, thread, &(struct entry){.block = block});
}
