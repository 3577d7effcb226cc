/*
 * Shares out resident pages among the sampled faults near them.
 *
 * A sample can be stale: its page was freed, and was then touched by other code in a fault that was not sampled. Code
 * that maps and unmaps memory all the time leaves such samples all over a leak that grows beside it. So where samples
 * claim more pages than there are, stacks whose pages stay come before stacks whose pages have been seen to go.
 */
#pragma once

#include <glib.h>

#include "daemon/collect/resident/pages.h"

/* A sampled fault whose page is still resident. */
struct claim {
	void *owner;
	double pages; /* What it stands for. */
	double period; /* What each of the samples that were merged into it stood for. */
	int64_t time_ns;
	bool is_transient; /* Pages of the same stack have been seen to go. */
};

/* The pages that one mapping has gained in one group since the attach. */
struct blamed_part {
	uint64_t group;
	uint32_t pages;
	int64_t empty_ns; /* The last time that the group is known to have had none. */
	const struct claim *claims;
	uint32_t claim_count;
};

/* Whether the claim's sample may stand for faults that many groups away. */
bool blame_is_in_reach(const struct claim *claim, uint64_t groups);

typedef void blame_share(void *context, size_t part, void *owner, double pages);
/*
 * parts are of one mapping and backing, in order of address. period is the usual one among the process's claims.
 * A part's shares add up to its pages, unless no sample is near enough to speak for it: then it gets none.
 */
void blame_parts(const struct blamed_part *parts, size_t count, double period, blame_share *share, void *context);
