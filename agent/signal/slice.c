/* Copies a stack into a record. Of a deep one it copies the top, and from the rest only the words that a walk can use.
 */
#include "agent/signal/slice.h"

#define WORD sizeof(uint64_t)
#define WHOLE_BYTES (64 * 1024UL)
/* These two make a datagram that the kernel can still hold without a large contiguous block of memory. */
#define TOP_BYTES (16 * 1024UL)
#define MAX_FAR_WORDS 8192
/* Off the thread's own stack nothing says where the stack ends, and each page costs a probe. */
#define FOREIGN_BYTES (16 * 1024UL)
/* An entry of the lane's code filter stands for a stretch of addresses this long, and for others that collide. */
#define STRETCH_SHIFT 18

static uint64_t readable_bytes(struct peek *peek, uint64_t addr)
{
	if (addr - peek->start < peek->size)
		return peek->start + peek->size - addr;
	uint64_t size = 0;
	while (size < FOREIGN_BYTES && peek_probe(peek, addr + size))
		size += ARCH_PAGE_SIZE - (addr + size) % ARCH_PAGE_SIZE;
	return size;
}

static void fill_code_filter(struct lane *lane, const volatile struct code_map *map)
{
	volatile uint64_t *filter = lane->code_filter; /* Or the loop becomes a call of memset. */
	for (unsigned i = 0; i < LANE_FILTER_BITS / 64; i++)
		filter[i] = 0;
	/* The target can write to the map, so the work is bounded here. */
	uint32_t steps_left = 4 * LANE_FILTER_BITS;
	for (uint32_t i = 0; i < map->count && i < CODE_MAP_MAX_RANGES; i++) {
		uint64_t last = map->ranges[i].end >> STRETCH_SHIFT;
		for (uint64_t at = map->ranges[i].start >> STRETCH_SHIFT; at <= last && steps_left; at++, steps_left--)
			filter[at % LANE_FILTER_BITS / 64] |= UINT64_C(1) << at % 64;
	}
}

static bool may_be_code(const struct lane *lane, uint64_t value)
{
	uint64_t stretch = value >> STRETCH_SHIFT;
	return stretch && lane->code_filter[stretch % LANE_FILTER_BITS / 64] >> stretch % 64 & 1;
}

/* A walk follows return addresses, and saved pointers to frames further up. Returns how many there are. */
static uint32_t find_far_words(struct lane *lane, const struct peek *peek, uint64_t stack_addr, uint32_t max, bool put)
{
	const volatile uint64_t *words = (const uint64_t *)stack_addr;
	uint64_t end = peek->start + peek->size, count = (end - stack_addr) / WORD;
	uint32_t found = 0;
	for (uint64_t i = TOP_BYTES / WORD; i < count && i < WIRE_FAR_REACH_WORDS && found < max; i++) {
		uint64_t value = words[i], far = i << WIRE_FAR_SHIFT | value;
		if (value >> WIRE_FAR_SHIFT ||
		    !((value > (uintptr_t)&words[i] && value <= end) || may_be_code(lane, value)))
			continue;
		if (put)
			lane_put(lane, &far, WORD);
		found++;
	}
	return found;
}

SIGNAL_SAFE void slice_describe(struct lane *lane, const struct walk *walk, struct wire_slice *slice)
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
	if (size > WHOLE_BYTES) {
		fill_code_filter(lane, walk->map);
		slice->far_count = find_far_words(lane, walk->peek, slice->stack_addr, MAX_FAR_WORDS, false);
		size = TOP_BYTES + slice->far_count * WORD;
	}
	slice->header = (struct wire_header){sizeof(*slice) + size, WIRE_PART_SLICE};
}

SIGNAL_SAFE void slice_drop_stack(struct wire_slice *slice)
{
	slice->header.size = sizeof(*slice);
	slice->far_count = 0;
}

SIGNAL_SAFE void slice_put(struct lane *lane, const struct walk *walk, const struct wire_slice *slice)
{
	lane_put(lane, slice, sizeof(*slice));
	lane_put(lane, (const void *)slice->stack_addr, slice->header.size - sizeof(*slice) - slice->far_count * WORD);
	/* Other threads can have written to this stack since the words were counted. */
	uint32_t count = find_far_words(lane, walk->peek, slice->stack_addr, slice->far_count, true);
	for (uint64_t none = 0; count < slice->far_count; count++)
		lane_put(lane, &none, WORD);
}
