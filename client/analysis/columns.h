/* Columns that several tables share. */
#pragma once

#include <math.h>

#include "client/table.h"
#include "db/read/selector.h"
#include "db/read/sums.h"

/* Nanoseconds or bytes, as the selector's kind has it. */
static inline enum column_type columns_weight_type(const struct selector *selector)
{
	return selector_counts_bytes(selector) ? COLUMN_BYTES : COLUMN_DURATION;
}

/* Three columns: NAME_percent, NAME and NAME_count. People see the count only for memory. */
void columns_add_amount(struct table *table, const struct selector *selector, const char *name);
/* Their cells. */
void columns_put_amount(struct table *table, int64_t count, int64_t weight, int64_t whole_weight);

/* To two decimals; NaN if whole is 0. */
static inline double columns_percent(double part, double whole)
{
	return whole ? round(part / whole * 1e4) / 1e2 : NAN;
}
