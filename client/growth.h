/* Holds what a memory report explains against the RSS that the kernel reported. */
#pragma once

#include "db/read/source.h"

/* The footprints of some processes at two times, each added up. A size is unknown if any process lacks it. */
struct growth {
	uint32_t processes; /* 0 if no RSS was recorded. */
	int64_t from_ns, to_ns;
	struct footprint first, last;
	int64_t heap_interval; /* The mean bytes between sampled allocations: the largest of any process. */
};

/*
 * From the first footprint of a profile to the last, for the processes that were alive at its end. Any load of a kind
 * that counts bytes has footprints, as has one with PROFILE_FOOTPRINTS.
 */
struct growth growth_of(const struct profile *profile);
/* The same for one recording, given by its index. */
struct growth growth_of_recording(const struct profile *profile, uint32_t recording);
/* From the last footprints of one profile to those of another. */
struct growth growth_between(const struct profile *before, const struct profile *after);

/* The change in RSS, in parts that add up to it. Each may be negative. */
struct growth_parts {
	int64_t rss;
	int64_t explained; /* By the stacks of the kind in question. */
	int64_t other_kind; /* Outside the allocator, where only --kind resident sees it. */
	int64_t kept; /* In the allocator's pages, but in no live block. */
	int64_t earlier; /* Memory from before the attach. */
	int64_t file;
	int64_t unseen;
};
/* SELECT_DEFAULT stands for live and resident memory together, as in leaks. */
struct growth_parts growth_split(const struct growth *growth, enum select_kind kind);

/* Says how much RSS changed, how much of that is explained and what the rest is. NULL without RSS. g_free() it. */
char *growth_describe(const struct growth *growth, enum select_kind kind);
