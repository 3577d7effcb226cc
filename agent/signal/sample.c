/* Walks a stack and writes it as a record. */
#include "agent/signal/sample.h"

#include "agent/signal/section.h"
#include "agent/signal/stack_copy.h"
#include "agent/signal/title.h"

#define MAX_RINGS_TRIED 8

static struct safe_memory memory_for(const struct sample_request *request)
{
	struct safe_memory memory = {.may_probe = !request->is_quiet && state_may_probe()};
	uint64_t sp = request->regs.value[ARCH_REG_SP];
	if (sp >= request->stack_start + ARCH_RED_ZONE && sp < request->stack_end) {
		memory.start = (sp - ARCH_RED_ZONE) & ~UINT64_C(7);
		memory.size = (request->stack_end - memory.start) & ~UINT64_C(7);
	}
	return memory;
}

/* A record, all but its stack copy. */
struct pieces {
	struct wire_sample sample;
	const struct wire_header *context, *part, *title; /* May be NULL. */
	struct wire_header sps; /* Zeroed for none. */
	struct wire_script script; /* The same. */
};

static bool put_pieces(struct ring_writer *writer, struct pieces *pieces, uint32_t copy_size)
{
	uint32_t frames_size = pieces->sample.frame_count * sizeof(uint64_t);
	uint32_t context_size = pieces->context ? pieces->context->size : 0;
	uint32_t part_size = pieces->part ? pieces->part->size : 0;
	uint32_t title_size = pieces->title ? pieces->title->size : 0;
	pieces->sample.header.size = sizeof(pieces->sample) + title_size + frames_size + context_size + part_size +
				     pieces->sps.size + pieces->script.header.size + copy_size;
	if (!ring_writer_reserve(writer, pieces->sample.header.size))
		return false;
	ring_writer_put(writer, &pieces->sample, sizeof(pieces->sample));
	ring_writer_put(writer, writer->frames, frames_size);
	if (context_size)
		ring_writer_put(writer, pieces->context, context_size);
	if (part_size)
		ring_writer_put(writer, pieces->part, part_size);
	if (title_size)
		ring_writer_put(writer, pieces->title, title_size);
	if (pieces->sps.size) {
		ring_writer_put(writer, &pieces->sps, sizeof(pieces->sps));
		ring_writer_put(writer, writer->sps, frames_size);
	}
	if (pieces->script.header.size) {
		const struct script_capture *capture = &writer->script.capture;
		ring_writer_put(writer, &pieces->script, sizeof(pieces->script));
		ring_writer_put(writer, capture->frames, capture->frame_count * sizeof(*capture->frames));
		ring_writer_put(writer, capture->definitions, capture->definition_words * sizeof(uint64_t));
	}
	return true;
}

/* Kept out of line so that ordinary samples do not pay for its stack frame. */
static __attribute__((noinline)) bool write_with_stack_copy(struct ring_writer *writer, struct pieces *pieces,
							    const struct walk *walk, bool needs_stack_copy)
{
	struct stack_copy copy = {0};
	stack_copy_describe(writer, walk, &copy);
	if (!put_pieces(writer, pieces, copy.wire.header.size)) {
		stack_copy_drop_stack(&copy);
		if (needs_stack_copy || !put_pieces(writer, pieces, copy.wire.header.size))
			return false;
	}
	stack_copy_put(writer, &copy);
	ring_writer_commit(writer, true);
	return true;
}

/* Scopes are left out of allocations, whose site must be code. */
static const struct wire_context *pack_context(struct ring_writer *writer, const struct sample_request *request)
{
	bool with_scopes = !request->without_stack && (request->kind == WIRE_TICK || request->kind == WIRE_MARK);
	return request->sdk_thread ? context_pack(request->sdk_thread, with_scopes, writer->context) : NULL;
}

SIGNAL_SAFE bool sample_write(struct ring_writer *writer, const struct sample_request *request)
{
	struct shared *shared = agent_live.shared;
	struct safe_memory memory = memory_for(request);
	memory.leave = writer->section_thread ? arch_section_leave : NULL;
	writer->is_quiet = request->is_quiet;
	const struct wire_context *context = pack_context(writer, request);
	struct walk walk = {
		.map = &shared->maps[shared->map_index % 2],
		.table_file = agent_live.table_file,
		.table_file_size = agent_live.table_file_size,
		.cache = &writer->cache,
		.memory = &memory,
		.regs = request->regs,
		.pc_is_exact = request->pc_is_exact,
		.frames = writer->frames,
		.sps = context && context->scope_count ? writer->sps : NULL,
		.max_frames = WIRE_MAX_FRAMES,
	};
	uint32_t generation = __atomic_load_n(&walk.map->generation, __ATOMIC_ACQUIRE);
	if (!generation)
		return false;
	bool has_script =
		shared->script_epoch && !request->without_stack && memory.may_probe && !request->lacks_room_for_scripts;
	if (has_script) {
		walk.sps = writer->sps;
		script_sampler_begin(&writer->script, &walk, request->tid);
	} else {
		script_defer_steps(&walk);
	}
	enum walk_end end = request->without_stack ? WALK_LOST : walk_stack(&walk);
	struct wire_script script = {0};
	if (has_script)
		script = script_sampler_end(&writer->script, &walk, end, &request->regs, request->pc_is_exact);
	bool is_interrupted = request->kind == WIRE_TICK || request->kind == WIRE_FAULT;
	bool needs_copy = end == WALK_NO_RULE || end == WALK_UNKNOWN_CODE;
	if (needs_copy || (is_interrupted && walk.map->loads.has_generated_code))
		walk_load_count(&walk);
	bool map_is_stale = walk.load_count && walk.load_count != walk.map->loads.count;
	/* The daemon can have gone through both maps while this thread was off the CPU. */
	atomic_thread_fence(memory_order_acquire);
	if (__atomic_load_n(&walk.map->generation, __ATOMIC_RELAXED) != generation)
		return false;

	struct pieces pieces = {.context = context ? &context->header : NULL, .part = request->part, .script = script};
	uint64_t title_addr = request->kind == WIRE_TICK ? shared->title_addr : 0;
	pieces.title = title_addr ? title_pack(&memory, title_addr, &writer->title) : NULL;
	pieces.sample = (struct wire_sample){
		.header.type = WIRE_SAMPLE,
		.time_ns = request->time_ns,
		.weight = request->weight,
		.tid = request->tid,
		.generation = generation,
		.frame_count = walk.count,
		.end = end,
		.kind = request->kind,
		.time_is_exact = request->time_is_exact,
		.heap_sequence = request->kind == WIRE_MARK ? (uint32_t)shared->heap.sequence : 0,
		.load_count = walk.load_count,
		.is_unchecked = walk.is_unchecked,
	};
	if (script.frame_count || (has_script && needs_copy) || (context && context->scope_count))
		pieces.sps = (struct wire_header){sizeof(pieces.sps) + walk.count * sizeof(uint64_t), WIRE_PART_SPS};
	if (needs_copy ? !write_with_stack_copy(writer, &pieces, &walk, request->needs_stack_copy)
		       : !put_pieces(writer, &pieces, 0))
		return false;
	bool is_due = has_script && script_sampler_must_send(&writer->script, request->time_ns);
	if (!needs_copy)
		ring_writer_commit(writer, is_due || map_is_stale || (walk.is_unchecked && is_interrupted));
	section_order();
	if (has_script)
		writer->script.has_unsent_keys = false;
	/* If no more samples come, the daemon's next poll collects those that wait. */
	if (writer->script.send_by_ns)
		shared->urgent = true;
	return true;
}

SIGNAL_SAFE bool sample_take(const struct sample_request *request)
{
	struct ring_writer *writer = ring_writer_take(0);
	/* While a table is being built, a few copies of the stack fill a ring. Later ones go into the next rings. */
	for (unsigned i = 1; i < MAX_RINGS_TRIED && writer && ring_writer_is_crowded(writer); i++) {
		uint32_t next = writer->index + 1;
		ring_writer_give_back(writer);
		writer = ring_writer_take(next);
	}
	if (!writer)
		return false;
	bool written = sample_write(writer, request);
	ring_writer_give_back(writer);
	return written;
}
