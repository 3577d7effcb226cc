/* Copies a stack into a record: all of a shallow one, and of a deep one the top and the words that a walk can use. */
#include "agent/signal/slice.h"

#define WORD sizeof(uint64_t)
#define WHOLE_BYTES (64 * 1024UL)
/* These two make a datagram that the kernel can still hold without a large contiguous block of memory. */
#define TOP_BYTES (16 * 1024UL)
#define MAX_FAR_WORDS 8192
/* Off the thread's own stack nothing says where the stack ends. */
#define FOREIGN_BYTES (16 * 1024UL)
#define UNPROBED_BYTES (256 * 1024UL)
/* An entry of the lane's code filter stands for a stretch of addresses this long, and for others that collide. */
#define STRETCH_SHIFT 18
/* The module that stopped the walk may be missing from the map. */
#define AROUND_PC_BYTES (4UL << 20)

/* A program can put guard pages inside its own stack, between coroutines that it carves from there. */
static uint64_t readable_bytes(struct peek *peek, uint64_t addr)
{
	bool is_own = addr - peek->start < peek->size;
	uint64_t limit = is_own ? peek->start + peek->size - addr : FOREIGN_BYTES;
	uint64_t reach = peek->may_probe ? WIRE_FAR_REACH_WORDS * WORD : UNPROBED_BYTES;
	limit = limit < reach ? limit : reach;
	if (is_own && !peek->may_probe)
		return limit;
	uint64_t size = 0;
	while (size < limit && peek_probe(peek, addr + size))
		size += ARCH_PAGE_SIZE - (addr + size) % ARCH_PAGE_SIZE;
	return size < limit ? size : limit;
}

static void mark_as_code(struct lane *lane, uint64_t start, uint64_t end, uint32_t *steps_left)
{
	for (uint64_t at = start >> STRETCH_SHIFT; at <= end >> STRETCH_SHIFT && *steps_left; at++, --*steps_left)
		lane->code_filter[at % LANE_FILTER_BITS / 64] |= UINT64_C(1) << at % 64;
}

static void fill_code_filter(struct lane *lane, const volatile struct code_map *map, uint64_t pc)
{
	volatile uint64_t *filter = lane->code_filter; /* Or the loop becomes a call of memset. */
	for (unsigned i = 0; i < LANE_FILTER_BITS / 64; i++)
		filter[i] = 0;
	/* The target can write to the map, so the work is bounded here. */
	uint32_t steps_left = 4 * LANE_FILTER_BITS;
	mark_as_code(lane, pc - AROUND_PC_BYTES, pc + AROUND_PC_BYTES, &steps_left);
	for (uint32_t i = 0; i < map->count && i < CODE_MAP_MAX_RANGES; i++)
		mark_as_code(lane, map->ranges[i].start, map->ranges[i].end, &steps_left);
}

/* A walk follows return addresses, and saved pointers to frames further up. */
static bool may_be_needed(const struct lane *lane, const struct slice *slice, uint64_t offset, uint64_t value)
{
	uint64_t stretch = value >> STRETCH_SHIFT, points_to = value - slice->wire.stack_addr;
	if (!stretch || value >> WIRE_FAR_SHIFT)
		return false;
	return offset < slice->unfiltered_bytes || (points_to > offset && points_to <= slice->readable_bytes) ||
	       lane->code_filter[stretch % LANE_FILTER_BITS / 64] >> stretch % 64 & 1;
}

/* Returns how many there are. */
static uint32_t find_far_words(struct lane *lane, const struct slice *slice, uint32_t max, bool put)
{
	const volatile uint64_t *words = (const uint64_t *)slice->wire.stack_addr;
	uint32_t found = 0;
	for (uint64_t i = TOP_BYTES / WORD; i < slice->readable_bytes / WORD && found < max; i++) {
		uint64_t value = words[i], far = i << WIRE_FAR_SHIFT | value;
		if (!may_be_needed(lane, slice, i * WORD, value))
			continue;
		if (put)
			lane_put(lane, &far, WORD);
		found++;
	}
	return found;
}

/* The map lacks modules that are new or cannot be checked, so it decides only where not every address would fit. */
static uint32_t choose_far_words(struct lane *lane, const struct code_map *map, uint64_t pc, struct slice *slice)
{
	const uint32_t few = (WHOLE_BYTES - TOP_BYTES) / WORD;
	slice->unfiltered_bytes = slice->readable_bytes;
	uint32_t count = find_far_words(lane, slice, few, false);
	if (count < few)
		return count;
	fill_code_filter(lane, map, pc);
	slice->unfiltered_bytes = WHOLE_BYTES;
	return find_far_words(lane, slice, MAX_FAR_WORDS, false);
}

SIGNAL_SAFE void slice_describe(struct lane *lane, const struct walk *walk, struct slice *slice)
{
	struct wire_slice *wire = &slice->wire;
	uint64_t sp = walk->regs.value[ARCH_REG_SP] & ~UINT64_C(7);
	uint64_t code = (walk->regs.value[ARCH_REG_PC] - !walk->pc_is_exact) & ~UINT64_C(7);
	wire->regs = walk->regs;
	wire->pc_is_exact = walk->pc_is_exact;
	wire->has_code_word = peek_word(walk->peek, code, &wire->code_word);
	/* An epilogue's rules still point at registers that it has popped, which are now in the red zone. */
	wire->stack_addr = sp - ARCH_RED_ZONE;
	uint64_t size = readable_bytes(walk->peek, wire->stack_addr);
	if (!size) {
		wire->stack_addr = sp;
		size = readable_bytes(walk->peek, sp);
	}
	slice->readable_bytes = size;
	if (size > WHOLE_BYTES) {
		wire->far_count = choose_far_words(lane, walk->map, code, slice);
		size = TOP_BYTES + wire->far_count * WORD;
	}
	wire->header = (struct wire_header){sizeof(*wire) + size, WIRE_PART_SLICE};
}

SIGNAL_SAFE void slice_drop_stack(struct slice *slice)
{
	slice->wire.header.size = sizeof(slice->wire);
	slice->wire.far_count = 0;
}

SIGNAL_SAFE void slice_put(struct lane *lane, const struct slice *slice)
{
	const struct wire_slice *wire = &slice->wire;
	lane_put(lane, wire, sizeof(*wire));
	lane_put(lane, (const void *)wire->stack_addr, wire->header.size - sizeof(*wire) - wire->far_count * WORD);
	/* Other threads can have written to this stack since the words were counted. */
	uint32_t count = find_far_words(lane, slice, wire->far_count, true);
	for (uint64_t none = 0; count < wire->far_count; count++)
		lane_put(lane, &none, WORD);
}
