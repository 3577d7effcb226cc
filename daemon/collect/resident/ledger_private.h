/* The inside of a ledger, for the files that make it up. */
#pragma once

#include "daemon/collect/resident/ledger.h"

/* Beyond this many in a group, samples are merged. */
#define GROUP_SAMPLES 16

/* A stack that has touched pages. It lasts as long as its samples. */
struct toucher {
	void *stack;
	size_t samples;
	double touched_pages, gone_pages; /* Estimates: all that it has touched, and what has been seen to go. */
	double blamed_pages[BACKING_COUNT]; /* While a scan is applied. */
};

struct page_sample {
	struct toucher *toucher;
	uint64_t page;
	int64_t time_ns;
	float pages, period; /* As in struct claim. */
	uint8_t checks_left; /* See ledger_take_recent_pages(). */
};

struct page_group {
	uint64_t number; /* It comes first, as the key of a table. */
	struct page_set earlier; /* There ever since the first scan. */
	struct page_set present, swapped, forked; /* As of the last scan. The first includes the other two. */
	int64_t empty_ns; /* As in struct blamed_part. */
	bool is_heap;
	bool is_being_copied; /* A sampled write has hit a forked page in or near it since the last scan. */
	GArray *samples; /* Of struct page_sample; NULL until it has had one. */
};

struct ledger {
	GHashTable *groups; /* A set of struct page_group. */
	GHashTable *touchers; /* By stack. */
	GHashTable *recent; /* The set of groups with samples that have checks left. */
	int64_t scanned_ns, previous_scan_ns; /* When the last two scans began; 0 for none. */
	uint64_t first_arena_page, arena_pages;
	void (*release)(void *context, void *stack);
	void *context;
};

struct page_group *ledger_find_group(const struct ledger *ledger, uint64_t number);
/* The sample must have been counted in its toucher. It may be merged with another. */
void ledger_put_sample(struct ledger *ledger, struct page_group *group, const struct page_sample *sample);

/* What a scan has found to be gone, of the memory that the scan before it had seen. */
struct departures {
	GArray *samples; /* Of struct page_sample, by address. They still count in their touchers. */
	double sampled_pages;
	int64_t earlier_pages;
};
/* ledger_rows.c: blames the scan's pages, to which the groups have been brought up to date. */
GArray *ledger_make_rows(struct ledger *ledger, const struct page_scan *scan, const GArray *large_blocks,
			 const struct departures *departures, struct ledger_totals *ret_totals);
