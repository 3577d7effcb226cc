/* Walks a stack by the daemon's tables. */
#include "agent/signal/walk.h"

#include "agent/arch/frames.h"
#include "agent/table.h"

#define WORD sizeof(uint64_t)
#define BIT(reg) (UINT64_C(1) << (reg))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define READ_ONCE(value) (*(const volatile __typeof__(value) *)&(value))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* A cache entry is the address without its low bits, which its position implies, then CACHE_CHECKED, then the rule. */
#define CACHE_BITS 10
#define CACHE_ENTRIES (1U << CACHE_BITS)
#define CACHE_GENERATION CACHE_ENTRIES /* The word that says which map the entries are of. */
#define CACHE_CHECKED (1U << TABLE_RULE_BITS) /* Its module has a check word. */
#define CACHE_TAG_SHIFT (TABLE_RULE_BITS + 1)

/* Rules that no table holds. */
enum {
	RULE_PENDING = RULE_FIRST_LONG - 2,
	RULE_UNKNOWN_CODE = RULE_FIRST_LONG - 4,
	RULE_GENERATED = RULE_FIRST_LONG - 6,
};

#define KEEP_WALKING (-1) /* Beside the values of enum walk_end. */
#define CHECKED_RANGES 4
#define CACHE_LINE 64
#define PREFETCHED_MAP_BYTES 512
#define PREFETCHED_STACK_BYTES 2048

/* What a walk remembers of the map: copies, since the target can write to it. */
struct place {
	uint64_t start, size, bias; /* Of the range last looked up. */
	const struct table *table;
	uint32_t rule; /* For all of that range, if it has no table. */
	uint32_t cache_flags;
	/* Ranges whose check word this walk has seen. */
	struct {
		uint64_t start, size;
	} checked[CHECKED_RANGES];
	unsigned checked_count;
};

/* Saved registers are only read when a frame needs them, as few do. */
struct frame {
	uint64_t pc, sp;
	uint64_t saved_at[TRACKED_COUNT]; /* 0 while the value in the walk's regs stands. */
	uint64_t sizes; /* The rules stepped by, ORed. */
	bool pc_is_exact;
};

static ALWAYS_INLINE unsigned tracked_register(unsigned tracked)
{
	return tracked == TRACKED_FP ? ARCH_REG_FP : ARCH_REG_BASE;
}

static ALWAYS_INLINE bool was_checked(const struct place *place, uint64_t address)
{
	for (unsigned i = 0; i < CHECKED_RANGES; i++)
		if (address - place->checked[i].start < place->checked[i].size)
			return true;
	return false;
}

static bool module_is_still_there(struct walk *walk, struct place *place, const struct code_range *range)
{
	uint64_t check_addr = READ_ONCE(range->check_addr), word;
	place->cache_flags = check_addr ? CACHE_CHECKED : 0;
	if (!check_addr || was_checked(place, place->start))
		return true;
	if (walk->peek->may_probe && (!peek_word(walk->peek, check_addr, &word) || word != range->check_word))
		return false;
	unsigned slot = place->checked_count++ % CHECKED_RANGES;
	place->checked[slot].start = place->start;
	place->checked[slot].size = place->size;
	return true;
}

static bool enter_range(struct walk *walk, struct place *place, uint64_t address)
{
	uint32_t count = READ_ONCE(walk->map->count);
	if (!count || count > CODE_MAP_MAX_RANGES)
		return false;
	const struct code_range *range = walk->map->ranges;
	for (; count > 1; count -= count / 2)
		range += range[count / 2].start <= address ? count / 2 : 0;

	place->start = READ_ONCE(range->start);
	place->size = READ_ONCE(range->end) - place->start;
	if (address - place->start >= place->size || !module_is_still_there(walk, place, range))
		return false;
	uint32_t kind = READ_ONCE(range->kind);
	place->bias = range->bias;
	place->table =
		kind == CODE_TABLE ? table_at(walk->arena, walk->arena_size, READ_ONCE(range->table_offset)) : NULL;
	place->rule = kind == CODE_PENDING ? RULE_PENDING : kind == CODE_GENERATED ? RULE_GENERATED : RULE_NONE;
	return true;
}

static __attribute__((noinline)) uint32_t look_up(struct walk *walk, struct place *place, uint64_t address,
						  uint64_t *entry)
{
	if (address - place->start >= place->size && !enter_range(walk, place, address))
		return RULE_UNKNOWN_CODE;
	uint32_t rule = place->table ? table_find(place->table, address - place->bias) : place->rule;
	/* A long rule means nothing without its table. */
	if (rule & RULE_SHORT || rule < RULE_FIRST_LONG)
		*entry = address >> CACHE_BITS << CACHE_TAG_SHIFT | place->cache_flags | rule;
	return rule;
}

static ALWAYS_INLINE uint32_t rule_at(struct walk *walk, struct place *place, uint64_t address)
{
	uint64_t *entry = &walk->cache->words[(address ^ address >> CACHE_BITS) % CACHE_ENTRIES], cached = *entry;
	if (LIKELY(cached >> CACHE_TAG_SHIFT == address >> CACHE_BITS &&
		   (!(cached & CACHE_CHECKED) || was_checked(place, address))))
		return cached & (CACHE_CHECKED - 1);
	return look_up(walk, place, address, entry);
}

/* Each step depends on the last, so without this the misses come one after another. A prefetch cannot fault. */
static ALWAYS_INLINE void prefetch(const struct walk *walk)
{
	uintptr_t stack = walk->regs.value[ARCH_REG_SP] + walk->peek->displacement;
	for (size_t i = 0; i < PREFETCHED_MAP_BYTES; i += CACHE_LINE)
		__builtin_prefetch((const uint8_t *)walk->map + i);
	for (size_t i = 0; i < PREFETCHED_STACK_BYTES; i += CACHE_LINE)
		__builtin_prefetch((const void *)(stack + i));
	for (size_t i = 0; i < sizeof(*walk->cache); i += CACHE_LINE)
		__builtin_prefetch((const uint8_t *)walk->cache + i);
}

static void refresh_cache(struct walk *walk)
{
	volatile uint64_t *words = walk->cache->words; /* Or the loop becomes a call of memset. */
	uint32_t generation = READ_ONCE(walk->map->generation);
	if (LIKELY(words[CACHE_GENERATION] == generation))
		return;
	for (unsigned i = 0; i < CACHE_ENTRIES; i++)
		words[i] = 0;
	words[CACHE_GENERATION] = generation;
}

static ALWAYS_INLINE bool read_tracked(struct walk *walk, const struct frame *frame, unsigned tracked, uint64_t *value)
{
	if (frame->saved_at[tracked])
		return peek_word(walk->peek, frame->saved_at[tracked], value);
	*value = walk->regs.value[tracked_register(tracked)];
	return walk->regs.known & BIT(tracked_register(tracked));
}

/* Brings the walk's regs up to date with the frame. */
static ALWAYS_INLINE void settle(struct walk *walk, struct frame *frame)
{
	struct arch_regs *regs = &walk->regs;
	/* A caller that keeps its frame in an untracked register relies on it, and a frameless callee cannot save it.
	 */
	if (frame->sizes >> RULE_WORDS_SHIFT > 1)
		regs->known &= BIT(ARCH_REG_FP) | BIT(ARCH_REG_BASE);
#pragma GCC unroll 2
	for (unsigned i = 0; i < TRACKED_COUNT; i++) {
		unsigned reg = tracked_register(i);
		bool known = read_tracked(walk, frame, i, &regs->value[reg]);
		regs->known = known ? regs->known | BIT(reg) : regs->known & ~BIT(reg);
		frame->saved_at[i] = 0;
	}
	regs->value[ARCH_REG_PC] = frame->pc;
	regs->value[ARCH_REG_SP] = frame->sp;
	regs->known |= BIT(ARCH_REG_PC) | BIT(ARCH_REG_SP);
	walk->pc_is_exact = frame->pc_is_exact;
}

static ALWAYS_INLINE struct frame frame_from_regs(const struct walk *walk)
{
	return (struct frame){.pc = walk->regs.value[ARCH_REG_PC],
			      .sp = walk->regs.value[ARCH_REG_SP],
			      .pc_is_exact = walk->pc_is_exact};
}

static ALWAYS_INLINE bool step_short(struct walk *walk, struct frame *frame, uint32_t rule, bool must_rise)
{
	uint64_t base = frame->sp, pc;
	if (rule & RULE_FROM_FP && !read_tracked(walk, frame, TRACKED_FP, &base))
		return false;
	uint64_t cfa = base + (rule >> RULE_WORDS_SHIFT) * WORD;
	/* Unwind data may lead to another stack, at any address; a bare frame pointer that goes down is junk. */
	if ((must_rise ? cfa <= frame->sp : cfa == frame->sp) || !peek_word(walk->peek, cfa - WORD, &pc) || !pc)
		return false;
#pragma GCC unroll 2
	for (unsigned i = 0; i < TRACKED_COUNT; i++) {
		uint64_t slot = rule >> RULE_SLOT_SHIFT(i) & RULE_MAX_SLOT;
		frame->saved_at[i] = slot ? cfa - slot * WORD : frame->saved_at[i];
	}
	frame->sizes |= rule;
	frame->pc = pc;
	frame->sp = cfa;
	frame->pc_is_exact = false;
	return true;
}

static bool read_register(const struct arch_regs *regs, uint32_t reg, uint64_t *value)
{
	if (reg >= ARCH_REG_COUNT || !(regs->known & BIT(reg)))
		return false;
	*value = regs->value[reg];
	return true;
}

static bool read_saved(struct walk *walk, struct table_saved saved, unsigned reg, uint64_t cfa, uint64_t *value)
{
	uint64_t base = cfa;
	if (saved.place == PLACE_UNCHANGED)
		return read_register(&walk->regs, reg, value);
	if (saved.place == PLACE_IN_REGISTER)
		return read_register(&walk->regs, saved.offset, value);
	if (saved.place == PLACE_AT_FP || saved.place == PLACE_AT_SP) {
		if (!read_register(&walk->regs, saved.place == PLACE_AT_FP ? ARCH_REG_FP : ARCH_REG_SP, &base))
			return false;
	} else if (saved.place != PLACE_AT_CFA) {
		return false;
	}
	return peek_word(walk->peek, base + saved.offset, value);
}

static bool step_long(struct walk *walk, const struct table_rule *rule)
{
	struct arch_regs *regs = &walk->regs;
	uint64_t cfa, pc, fp = 0, base = 0;
	if (!read_register(regs, rule->cfa_register, &cfa))
		return false;
	cfa += rule->offset;
	if (rule->flags & LONG_INDIRECT && !peek_word(walk->peek, cfa, &cfa))
		return false;
	cfa += rule->addend;
	if (!read_saved(walk, rule->return_address, ARCH_REG_COUNT, cfa, &pc) || !pc)
		return false;
	bool has_fp = read_saved(walk, rule->tracked[TRACKED_FP], ARCH_REG_FP, cfa, &fp);
	bool has_base = read_saved(walk, rule->tracked[TRACKED_BASE], ARCH_REG_BASE, cfa, &base);
	regs->known = BIT(ARCH_REG_PC) | BIT(ARCH_REG_SP) | (has_fp ? BIT(ARCH_REG_FP) : 0) |
		      (has_base ? BIT(ARCH_REG_BASE) : 0);
	regs->value[ARCH_REG_PC] = pc;
	regs->value[ARCH_REG_SP] = cfa;
	regs->value[ARCH_REG_FP] = fp;
	regs->value[ARCH_REG_BASE] = base;
	walk->pc_is_exact = rule->flags & LONG_CALLER_INTERRUPTED;
	return true;
}

static bool step_signal(struct walk *walk)
{
	uint64_t sp = walk->regs.value[ARCH_REG_SP];
	walk->regs.known = 0;
	for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
		if (!peek_word(walk->peek, sp + arch_signal_frame_offset(reg), &walk->regs.value[reg]))
			return false;
	walk->regs.known = ARCH_REGS_ALL;
	walk->pc_is_exact = true;
	return walk->regs.value[ARCH_REG_PC];
}

static int step_clone(struct walk *walk)
{
	uint64_t result;
	if (!read_register(&walk->regs, ARCH_REG_RESULT, &result))
		return WALK_LOST;
	if (!result)
		return WALK_ROOT;
	struct frame frame = frame_from_regs(walk);
	if (!step_short(walk, &frame, RULE_FRAMELESS, true))
		return WALK_LOST;
	settle(walk, &frame);
	return KEEP_WALKING;
}

/* Steps from the walk's regs, whose frame is the last one recorded, by any rule but the common ones. */
static __attribute__((noinline)) int step_rare(struct walk *walk, const struct place *place, uint32_t rule)
{
	if (rule == RULE_SIGNAL) {
		/* A handler returns to the trampoline's first byte, which no call precedes. */
		walk->frames[walk->count - 1] = walk->regs.value[ARCH_REG_PC];
		return step_signal(walk) ? KEEP_WALKING : WALK_LOST;
	}
	if (rule == RULE_CLONE)
		return step_clone(walk);
	const struct table_rule *long_rule = place->table ? table_long_rule(place->table, rule) : NULL;
	if (rule == RULE_UNKNOWN_CODE || rule == RULE_PENDING || (long_rule && long_rule->flags & LONG_BEYOND_FORMAT)) {
		walk->count--;
		return rule == RULE_UNKNOWN_CODE ? WALK_UNKNOWN_CODE : WALK_NO_RULE;
	}
	return long_rule && step_long(walk, long_rule) ? KEEP_WALKING : WALK_LOST;
}

/* Follows short rules, with the frame in registers. Returns the rule that stopped it, having recorded that frame. */
static ALWAYS_INLINE uint32_t walk_common_frames(struct walk *walk, struct place *place)
{
	struct frame frame = frame_from_regs(walk);
	uint32_t count = walk->count, rule;
	for (;;) {
		uint64_t address = frame.pc - !frame.pc_is_exact;
		walk->frames[count] = address;
		if (walk->sps)
			walk->sps[count] = frame.sp;
		count++;
		rule = rule_at(walk, place, address);
		if (count == walk->max_frames)
			break;
		if (LIKELY(rule & RULE_SHORT)) {
			if (!step_short(walk, &frame, rule, false))
				break;
		} else if (rule != RULE_GENERATED || !step_short(walk, &frame, RULE_FRAME_POINTER, true)) {
			break;
		}
	}
	walk->count = count;
	if (rule != RULE_ROOT)
		settle(walk, &frame);
	return rule;
}

SIGNAL_SAFE enum walk_end walk_stack(struct walk *walk)
{
	struct place place;
	place.start = place.size = place.checked_count = 0;
	place.table = NULL;
	for (unsigned i = 0; i < CHECKED_RANGES; i++)
		*(volatile uint64_t *)&place.checked[i].start = *(volatile uint64_t *)&place.checked[i].size = 0;
	walk->count = 0;
	if (!walk->max_frames)
		return WALK_TOO_DEEP;
	prefetch(walk);
	refresh_cache(walk);

	int end = KEEP_WALKING;
	while (end == KEEP_WALKING) {
		uint32_t rule = walk_common_frames(walk, &place);
		if (rule == RULE_ROOT)
			return WALK_ROOT;
		if (walk->count == walk->max_frames && rule != RULE_UNKNOWN_CODE)
			return WALK_TOO_DEEP;
		end = step_rare(walk, &place, rule);
	}
	return end;
}
