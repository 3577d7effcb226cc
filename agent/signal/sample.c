/* Walks a stack and writes it as a record. */
#include "agent/signal/sample.h"

#include "agent/signal/lane.h"

/* Off the thread's own stack nothing says where the stack ends, and each page costs a probe. */
#define FOREIGN_SLICE_BYTES (16 * 1024UL)

static struct peek peek_for(const struct sample_request *request)
{
	struct peek peek = {.may_probe = !request->is_quiet && state_allows(ALLOW_PROBE)};
	uint64_t sp = request->regs.value[ARCH_REG_SP];
	if (sp >= request->stack_start + ARCH_RED_ZONE && sp < request->stack_end) {
		peek.start = (sp - ARCH_RED_ZONE) & ~UINT64_C(7);
		peek.size = (request->stack_end - peek.start) & ~UINT64_C(7);
	}
	return peek;
}

static uint64_t readable_bytes(struct peek *peek, uint64_t addr)
{
	if (addr - peek->start < peek->size) {
		uint64_t size = peek->start + peek->size - addr;
		return size < WIRE_MAX_SLICE_BYTES ? size : WIRE_MAX_SLICE_BYTES;
	}
	uint64_t size = 0;
	while (size < FOREIGN_SLICE_BYTES && peek_probe(peek, addr + size))
		size += ARCH_PAGE_SIZE - (addr + size) % ARCH_PAGE_SIZE;
	return size;
}

static void describe_slice(const struct walk *walk, struct wire_slice *slice)
{
	uint64_t sp = walk->regs.value[ARCH_REG_SP] & ~UINT64_C(7);
	uint64_t code = (walk->regs.value[ARCH_REG_PC] - !walk->pc_is_exact) & ~UINT64_C(7);
	slice->regs = walk->regs;
	slice->pc_is_exact = walk->pc_is_exact;
	slice->has_code_word = peek_word(walk->peek, code, &slice->code_word);
	/* An epilogue's rules still point at registers that it has popped, which are now in the red zone. */
	slice->stack_addr = sp - ARCH_RED_ZONE;
	uint64_t size = readable_bytes(walk->peek, slice->stack_addr);
	if (!size) {
		slice->stack_addr = sp;
		size = readable_bytes(walk->peek, sp);
	}
	slice->header = (struct wire_header){sizeof(*slice) + size, WIRE_PART_SLICE};
}

static void put_sample(struct lane *lane, const struct wire_sample *sample, const struct sample_request *request)
{
	lane_put(lane, sample, sizeof(*sample));
	lane_put(lane, lane->frames, sample->frame_count * sizeof(uint64_t));
	if (request->part)
		lane_put(lane, request->part, request->part->size);
}

/* Kept out of line so that ordinary samples do not pay for its stack frame. */
static __attribute__((noinline)) bool write_with_slice(struct lane *lane, struct wire_sample *sample,
						       const struct walk *walk, const struct sample_request *request)
{
	struct wire_slice slice = {0};
	describe_slice(walk, &slice);
	if (!lane_reserve(lane, sample->header.size + slice.header.size)) {
		slice.header.size = sizeof(slice);
		if (request->needs_slice || !lane_reserve(lane, sample->header.size + slice.header.size))
			return false;
	}
	sample->header.size += slice.header.size;
	put_sample(lane, sample, request);
	lane_put(lane, &slice, sizeof(slice));
	lane_put(lane, (const void *)slice.stack_addr, slice.header.size - sizeof(slice));
	lane_commit(lane, true);
	return true;
}

static bool walk_and_write(struct lane *lane, const struct sample_request *request)
{
	struct shared *shared = agent_live.shared;
	struct peek peek = peek_for(request);
	struct walk walk = {
		.map = &shared->maps[shared->map_index % 2],
		.arena = agent_live.arena,
		.arena_size = agent_live.arena_size,
		.cache = &lane->cache,
		.peek = &peek,
		.regs = request->regs,
		.pc_is_exact = request->pc_is_exact,
		.frames = lane->frames,
		.max_frames = WIRE_MAX_FRAMES,
	};
	uint32_t generation = __atomic_load_n(&walk.map->generation, __ATOMIC_ACQUIRE);
	if (!generation)
		return false;
	enum walk_end end = walk_stack(&walk);
	/* The daemon can have gone through both maps while this thread was off the CPU. */
	atomic_thread_fence(memory_order_acquire);
	if (__atomic_load_n(&walk.map->generation, __ATOMIC_RELAXED) != generation)
		return false;

	struct wire_sample sample = {
		.header = {sizeof(sample) + walk.count * sizeof(uint64_t), WIRE_SAMPLE},
		.time_ns = request->time_ns,
		.weight = request->weight,
		.tid = request->tid,
		.generation = generation,
		.frame_count = walk.count,
		.end = end,
		.kind = request->kind,
	};
	sample.header.size += request->part ? request->part->size : 0;
	if (end == WALK_NO_RULE || end == WALK_UNKNOWN_CODE)
		return write_with_slice(lane, &sample, &walk, request);
	if (!lane_reserve(lane, sample.header.size))
		return false;
	put_sample(lane, &sample, request);
	lane_commit(lane, false);
	return true;
}

SIGNAL_SAFE bool sample_take(const struct sample_request *request)
{
	struct lane *lane = lane_take();
	if (!lane)
		return false;
	lane->is_quiet = request->is_quiet;
	bool written = walk_and_write(lane, request);
	lane_give_back(lane);
	return written;
}
