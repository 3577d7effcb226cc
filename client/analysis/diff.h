/* What changed between two sides, function by function, and whether sampling noise could explain it. */
#pragma once

#include "client/analysis/side.h"
#include "client/table.h"

#define DIFF_DEFAULT_MIN_PERCENT 10

enum diff_verdict {
	DIFF_UNCHANGED,
	DIFF_MORE,
	DIFF_LESS,
};

struct diff_row {
	char *function; /* Without the parts of a name that differ from build to build. */
	const char *module; /* It lives as long as the sides. */
	int64_t weights[2], counts[2]; /* Before, then after. */
	double rates[2]; /* Weight over the side's divisor. */
	double margin; /* About the change in rate that noise could give. */
	enum diff_verdict verdict;
};

/* A GArray of rows: real changes first, the largest first. Changes below min_percent count as none. */
GArray *diff_rows(const struct sides *sides, bool by_total, double min_percent);
/* Gives a finished profile of one side the names that the rows have. */
void diff_rename_functions(const struct sides *sides, struct profile *profile);
/* The first limit of them, or all for 0. */
struct table *diff_table(const GArray *rows, const struct selector *selector, size_t limit);
