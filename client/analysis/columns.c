/* Columns that several tables share. */
#include "client/analysis/columns.h"

void columns_add_amount(struct table *table, const struct selector *selector, const char *name)
{
	g_autofree char *heading = g_ascii_strup(name, -1);
	g_autofree char *percent = g_strconcat(name, "_percent", NULL),
			*percent_heading = g_strconcat(heading, "%", NULL);
	g_autofree char *count = g_strconcat(name, "_count", NULL), *count_heading = g_strconcat(heading, "#", NULL);
	table_column(table, percent, percent_heading, COLUMN_PERCENT);
	table_column(table, name, heading, columns_weight_type(selector));
	table_column(table, count, selector_counts_bytes(selector) ? count_heading : NULL, COLUMN_NUMBER);
}

void columns_put_amount(struct table *table, int64_t count, int64_t weight, int64_t whole_weight)
{
	table_real(table, columns_percent(weight, whole_weight));
	table_integer(table, weight);
	table_integer(table, count);
}
