/* Captures the script frames of the thread that the agent runs on. */
#include "agent/signal/script.h"

#include "agent/signal/section.h"
#include "agent/signal/state.h"

#define WORDS_PER_CACHE_LINE 8
#define SOON_NS 50000000
#define HURRY_NS INT64_C(5000000000)

static struct script_sampler *sampler_of(struct script_capture *capture)
{
	return (struct script_sampler *)capture;
}

SIGNAL_SAFE bool script_read(struct script_capture *capture, uint64_t addr, uint64_t *word)
{
	struct script_sampler *sampler = sampler_of(capture);
	/* No page has the number 0 here, which marks an unused entry. */
	uint64_t page = addr / ARCH_PAGE_SIZE + 1, *probed = &sampler->probed_pages[page % SCRIPT_PROBED_PAGES];
	if (addr % sizeof(*word))
		return false;
	if (*probed != page && addr - sampler->memory->start >= sampler->memory->size) {
		if (!safe_memory_probe(sampler->memory, addr))
			return false;
		*probed = page;
	}
	*word = *(const volatile uint64_t *)addr;
	return true;
}

static const struct code_range *range_at(const struct code_map *map, uint64_t addr)
{
	uint32_t count = __atomic_load_n(&map->count, __ATOMIC_RELAXED);
	if (!count || count > CODE_MAP_MAX_RANGES)
		return NULL;
	const struct code_range *range = map->ranges;
	for (; count > 1; count -= count / 2)
		range += range[count / 2].start <= addr ? count / 2 : 0;
	return addr >= range->start && addr < range->end ? range : NULL;
}

SIGNAL_SAFE uint64_t script_code_at(struct script_capture *capture, uint64_t addr)
{
	const struct code_map *map = sampler_of(capture)->map;
	const struct code_range *range = range_at(map, addr);
	if (!range || range->kind != CODE_TABLE)
		return range && range->kind == CODE_GENERATED ? SCRIPT_CODE_GENERATED : 0;
	const struct code_range *home = range_at(map, capture->layout->stepped[0].start);
	return home && home->table_offset == range->table_offset ? addr - range->bias + home->bias : 0;
}

/* A process that has a pthread_t has a C library, which gives each thread a thread pointer. */
SIGNAL_SAFE bool script_is_own_thread(struct script_capture *capture, uint64_t pthread)
{
	(void)capture;
	return pthread && pthread == arch_thread_pointer();
}

/* A key has two places, so that two busy functions seldom displace each other. */
static uint64_t *places_of(struct script_capture *capture, uint64_t key)
{
	return &sampler_of(capture)->sent_keys[script_hash(0, key) % (SCRIPT_SENT_KEYS / 2) * 2];
}

SIGNAL_SAFE bool script_is_defined(struct script_capture *capture, uint64_t key)
{
	uint64_t *recent = &sampler_of(capture)->recent_keys[script_hash(0, key) % SCRIPT_RECENT_KEYS];
	if (*recent == key)
		return true;
	const uint64_t *places = places_of(capture, key);
	if (places[0] != key && places[1] != key)
		return false;
	*recent = key;
	return true;
}

SIGNAL_SAFE void script_note_defined(struct script_capture *capture, const struct script_definition *definition)
{
	uint64_t *places = places_of(capture, definition->key);
	sampler_of(capture)->has_unsent_keys = true;
	section_order();
	places[1] = places[0];
	places[0] = definition->key;
}

/* Volatile, or the loop becomes a call of memset. */
static void clear(volatile uint64_t *words, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*words); i++)
		words[i] = 0;
}

static enum script_step step(struct walk *walk)
{
	return script_step(walk->step_context, &walk->regs, walk->pc_is_exact);
}

static enum script_step defer(__attribute__((unused)) struct walk *walk)
{
	return SCRIPT_DEFERRED;
}

SIGNAL_SAFE void script_defer_steps(struct walk *walk)
{
	if (agent_live.shared->script.method == SCRIPT_STEPPED_STACK) {
		walk->step = defer;
		walk->stepped = agent_live.shared->script.stepped;
	}
}

SIGNAL_SAFE void script_sampler_begin(struct script_sampler *sampler, struct walk *walk, uint32_t tid)
{
	uint32_t epoch = agent_live.shared->script_epoch;
	if (sampler->epoch != epoch || sampler->has_unsent_keys) {
		clear(sampler->sent_keys, sizeof(sampler->sent_keys));
		clear(sampler->recent_keys, sizeof(sampler->recent_keys));
	}
	for (size_t i = 0; i < SCRIPT_RECENT_KEYS; i += WORDS_PER_CACHE_LINE)
		__builtin_prefetch(&sampler->recent_keys[i]);
	section_order();
	sampler->epoch = epoch;
	sampler->has_unsent_keys = false;
	sampler->memory = walk->memory;
	sampler->map = walk->map;
	clear(sampler->probed_pages, sizeof(sampler->probed_pages));

	struct script_capture *capture = &sampler->capture;
	*capture = (struct script_capture){.layout = &agent_live.shared->script,
					   .source = SCRIPT_IN_THREAD,
					   .tid = tid,
					   .hints = sampler->hints,
					   .frames = sampler->frames,
					   .definitions = sampler->definitions};
	if (capture->layout->method == SCRIPT_STEPPED_STACK) {
		walk->step = step;
		walk->stepped = capture->layout->stepped;
		walk->step_context = capture;
	}
}

SIGNAL_SAFE struct wire_script script_sampler_end(struct script_sampler *sampler, const struct walk *walk,
						  enum walk_end end, const struct arch_regs *regs, bool pc_is_exact)
{
	struct script_capture *capture = &sampler->capture;
	if (!walk->step) {
		capture->addrs = walk->frames;
		capture->sps = walk->sps;
		/* The frame that the daemon will go on from is still in the arrays, and bounds the one before. */
		capture->machine_count = walk->count + (end == WALK_NO_RULE || end == WALK_UNKNOWN_CODE);
		capture->regs = regs;
		capture->pc_is_exact = pc_is_exact;
		script_walk(capture);
	}
	uint32_t size = capture->frame_count * sizeof(*capture->frames) + capture->definition_words * sizeof(uint64_t);
	if (!size && !capture->is_incomplete)
		return (struct wire_script){0};
	return (struct wire_script){
		{sizeof(struct wire_script) + size, WIRE_PART_SCRIPT}, capture->frame_count, capture->is_incomplete};
}

SIGNAL_SAFE bool script_sampler_must_send(struct script_sampler *sampler, int64_t now_ns)
{
	enum script_urgency urgency = sampler->capture.urgency;
	if (urgency == SCRIPT_SEND_NOW_FOR_A_WHILE)
		sampler->hurry_until_ns = now_ns + HURRY_NS;
	if (urgency && !sampler->send_by_ns)
		sampler->send_by_ns = now_ns + SOON_NS;
	if (!sampler->send_by_ns)
		return false;
	if (urgency < SCRIPT_SEND_NOW && now_ns < sampler->send_by_ns && now_ns >= sampler->hurry_until_ns)
		return false;
	sampler->send_by_ns = 0;
	return true;
}
