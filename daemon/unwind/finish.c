/* Finishes a stack from a copy: by the same tables and walk as an agent, and by libunwind where those have no rule. */
#include "daemon/unwind/finish.h"

#include "agent/table.h"
#include "daemon/unwind/build.h"
#include "daemon/unwind/copy.h"
#include "daemon/unwind/dwarf_step.h"

#define MAX_KEPT_BYTES (24 << 20)

/* The tables built so far. They are all dropped when they grow too large: a module is new only for a moment. */
static struct {
	GByteArray *arena;
	GHashTable *offsets; /* A module's hash to the offset of its table. */
	struct code_map map;
	struct walk_cache cache;
} kept;

struct job {
	struct finish_request request;
	struct finish_range *ranges;
	const int *fds;
	size_t fd_count;
};

static void forget_if_large(void)
{
	if (kept.arena && kept.arena->len <= MAX_KEPT_BYTES)
		return;
	g_clear_pointer(&kept.arena, g_byte_array_unref);
	g_clear_pointer(&kept.offsets, g_hash_table_unref);
	kept.arena = g_byte_array_new();
	kept.offsets = g_hash_table_new(NULL, NULL);
}

static void publish_map(const struct job *job)
{
	kept.map.generation = kept.map.generation % UINT32_MAX + 1;
	kept.map.count = job->request.range_count;
	for (size_t i = 0; i < kept.map.count; i++) {
		const struct finish_range *from = &job->ranges[i];
		struct code_range *range = &kept.map.ranges[i];
		*range = (struct code_range){.start = from->start, .end = from->end, .bias = from->bias};
		void *offset;
		if (from->fd_index == FINISH_GENERATED) {
			range->kind = CODE_GENERATED;
		} else if (g_hash_table_lookup_extended(kept.offsets, GSIZE_TO_POINTER(from->module), NULL, &offset)) {
			range->kind = CODE_TABLE;
			range->table_offset = GPOINTER_TO_UINT(offset);
		}
	}
}

static void keep_table(const struct image *image, uint64_t module)
{
	g_byte_array_set_size(kept.arena, (kept.arena->len + 63) / 64 * 64);
	g_hash_table_insert(kept.offsets, GSIZE_TO_POINTER(module), GUINT_TO_POINTER(kept.arena->len));
	build_table(image, kept.arena);
}

static bool step_beyond_format(struct walk *walk, const struct image *image, const struct code_range *range,
			       uint64_t address)
{
	const struct table *table = table_at(walk->arena, walk->arena_size, range->table_offset);
	const struct table_rule *rule = table ? table_long_rule(table, table_find(table, address - range->bias)) : NULL;
	return rule && dwarf_step(walk, image, range->bias, table->start + rule->offset);
}

/* The walk has stopped at a frame that it has not recorded. Returns whether it can go on. */
static bool get_past(const struct job *job, struct walk *walk, bool wants_rule)
{
	uint64_t address = walk->regs.value[ARCH_REG_PC] - !walk->pc_is_exact;
	walk->frames[walk->count] = address;
	walk->sps[walk->count++] = walk->regs.value[ARCH_REG_SP];
	size_t i = 0;
	while (i < kept.map.count && (address < job->ranges[i].start || address >= job->ranges[i].end))
		i++;
	if (!wants_rule || i == kept.map.count || (uint64_t)job->ranges[i].fd_index >= job->fd_count)
		return false;

	CLEANUP(image_close) struct image *image = NULL;
	CLEANUP(error_free) struct error *err = image_open(job->fds[job->ranges[i].fd_index], &image);
	if (err)
		return false;
	if (kept.map.ranges[i].kind == CODE_TABLE)
		return step_beyond_format(walk, image, &kept.map.ranges[i], address);
	keep_table(image, job->ranges[i].module);
	publish_map(job);
	walk->count--;
	return true;
}

static void finish(const struct job *job, struct peek *peek, GByteArray *out)
{
	uint32_t max_frames = job->request.max_frames;
	g_autofree uint64_t *frames = g_new(uint64_t, max_frames), *sps = g_new(uint64_t, max_frames);
	struct walk walk = {.map = &kept.map,
			    .cache = &kept.cache,
			    .peek = peek,
			    .regs = job->request.regs,
			    .pc_is_exact = job->request.pc_is_exact};
	struct finish_reply reply = {0};
	publish_map(job);
	for (bool go_on = true; go_on && reply.count < max_frames; reply.count += walk.count) {
		walk.arena = kept.arena->data;
		walk.arena_size = kept.arena->len;
		walk.frames = frames + reply.count;
		walk.sps = sps + reply.count;
		walk.max_frames = max_frames - reply.count;
		enum walk_end end = walk_stack(&walk);
		reply.complete = end == WALK_ROOT;
		go_on = (end == WALK_NO_RULE || end == WALK_UNKNOWN_CODE) && get_past(job, &walk, end == WALK_NO_RULE);
	}
	g_byte_array_append(out, (const uint8_t *)&reply, sizeof(reply));
	g_byte_array_append(out, (const uint8_t *)frames, reply.count * sizeof(*frames));
	g_byte_array_append(out, (const uint8_t *)sps, reply.count * sizeof(*sps));
}

struct error *finish_stack_job(struct reader *request, const int *fds, size_t fd_count, GByteArray *reply)
{
	struct job job = {.fds = fds, .fd_count = fd_count};
	reader_copy(request, &job.request, sizeof(job.request));
	size_t ranges_size = job.request.range_count * sizeof(*job.ranges);
	const void *ranges = reader_take(request, ranges_size), *stack = reader_take(request, job.request.stack_size);
	if (request->failed || job.request.range_count > CODE_MAP_MAX_RANGES ||
	    job.request.max_frames > FINISH_MAX_FRAMES)
		return error_new(ERROR_INVALID, "a malformed request to finish a stack");
	g_autofree struct finish_range *aligned_ranges = g_memdup2(ranges, ranges_size);
	job.ranges = aligned_ranges;

	size_t misalignment = job.request.stack_addr % sizeof(uint64_t);
	g_autofree uint8_t *copy = g_malloc(sizeof(uint64_t) + job.request.stack_size);
	memcpy(copy + misalignment, stack, job.request.stack_size);
	struct peek peek = peek_at_copy(job.request.stack_addr, copy + misalignment, job.request.stack_size);
	forget_if_large();
	finish(&job, &peek, reply);
	return NULL;
}
