/* Captures the script frames of the thread that the agent runs on. */
#pragma once

#include "agent/script/capture.h"
#include "agent/signal/walk.h"
#include "agent/wire.h"

#define SCRIPT_PROBED_PAGES 256
#define SCRIPT_SENT_KEYS 16384
#define SCRIPT_RECENT_KEYS 512

/* Each ring has one, so the daemon reads a definition before any frame that relies on it. Zero it at first. */
struct script_sampler {
	struct script_capture capture;
	struct safe_memory *memory;
	const struct code_map *map;
	uint32_t epoch; /* That of the keys. */
	bool has_unsent_keys; /* Clear it once the record is committed. Otherwise all keys are forgotten. */
	int64_t send_by_ns; /* For the oldest sample that is due soon; 0 for none. */
	int64_t hurry_until_ns;
	/* A walk visits far more pages than a struct safe_memory remembers. They hold for one sample. */
	uint64_t probed_pages[SCRIPT_PROBED_PAGES];
	uint64_t hints[SCRIPT_HINT_WORDS];
	/* Some of the sent keys. These few are prefetched, while each look among all of them misses the CPU's caches.
	 */
	uint64_t recent_keys[SCRIPT_RECENT_KEYS];
	uint64_t sent_keys[SCRIPT_SENT_KEYS];
	struct script_frame frames[SCRIPT_MAX_FRAMES];
	uint64_t definitions[SCRIPT_DEFINITION_BYTES / sizeof(uint64_t)];
};

/*
 * For a walk that may not probe, or whose runtime has not been opened yet. It then stops at a frame that only a runtime
 * can step through, and sends a copy.
 */
SIGNAL_SAFE void script_defer_steps(struct walk *walk);

/* Call these around the native walk, which must keep stack pointers. regs are those that the walk began with. */
SIGNAL_SAFE void script_sampler_begin(struct script_sampler *sampler, struct walk *walk, uint32_t tid);
/* Returns the start of the record's part, or zeros if there is nothing to send. */
SIGNAL_SAFE struct wire_script script_sampler_end(struct script_sampler *sampler, const struct walk *walk,
						  enum walk_end end, const struct arch_regs *regs, bool pc_is_exact);
/* Whether the samples so far should be sent now, so that their frames can still be named. */
SIGNAL_SAFE bool script_sampler_must_send(struct script_sampler *sampler, int64_t now_ns);
