/* The rows of an annotated function: source lines or instructions, each with its samples. */
#pragma once

#include "client/symbols/hits.h"

struct listing_row {
	struct hit hit; /* Its file lasts as long as the listing. */
	char *text; /* NULL if it is not known. */
	bool after_gap; /* Something was left out before it. */
};

struct listing {
	GArray *rows;
	GStringChunk *text;
};

static inline struct listing listing_new(void)
{
	return (struct listing){g_array_new(FALSE, FALSE, sizeof(struct listing_row)), g_string_chunk_new(4096)};
}

static inline void listing_clear_at_exit(struct listing *listing)
{
	g_array_unref(listing->rows);
	g_string_chunk_free(listing->text);
}

static inline struct listing_row *listing_at(const struct listing *listing, size_t index)
{
	return &g_array_index(listing->rows, struct listing_row, index);
}

/* Copies text, which may be NULL. */
static inline struct listing_row *listing_add(struct listing *listing, struct hit hit, const char *text, bool after_gap)
{
	struct listing_row row = {hit, text ? g_string_chunk_insert(listing->text, text) : NULL, after_gap};
	g_array_append_val(listing->rows, row);
	return listing_at(listing, listing->rows->len - 1);
}
