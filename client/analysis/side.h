/* One side of a comparison, from the words that name it. */
#pragma once

#include "db/read/source.h"

struct side {
	char *name; /* "revision v2", "marker deploy" */
	struct selector *selector;
	struct profile *profile; /* With PROFILE_TOTALS. */
	bool is_range;
	double divisor; /* Recorded seconds, or the counter's increase; 1 for live memory. */
};

struct sides {
	struct side before, after;
	unsigned unmatched; /* Processes left out for having only one of two markers. */
};

/*
 * before and after are each a revision; or TIME..TIME, where an end may be a marker's name or left out; or, for live
 * memory, a marker or a time. Two markers choose SELECT_LIVE if base leaves the kind open. counter may be NULL.
 */
MUST_USE struct error *sides_load(struct source *source, const struct selector *base, const char *before,
				  const char *after, const char *counter, struct sides **ret);
void sides_free(struct sides *sides); /* Accepts NULL. */
DEFINE_CLEANUP(struct sides *, sides_free);
