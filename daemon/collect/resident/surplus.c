/* Blames mappings that are too small to have got a sample of their own. */
#include "daemon/collect/resident/surplus.h"

#include <math.h>

#include "common/loops.h"

/* For each part, no more than this many of the nearest claims are considered. */
#define MAX_CLAIMS_TRIED 16

struct placed_claim {
	uint64_t group;
	struct claim claim;
};

struct unblamed_part {
	struct blamed_part part; /* Without claims. */
	size_t index;
};

struct surplus {
	GHashTable *pages; /* By owner, a double: what its claims stand for, less what it has been blamed for. */
	GArray *claims, *unblamed;
};

struct surplus *surplus_new(void)
{
	struct surplus surplus = {g_hash_table_new_full(NULL, NULL, NULL, g_free),
				  g_array_new(FALSE, FALSE, sizeof(struct placed_claim)),
				  g_array_new(FALSE, FALSE, sizeof(struct unblamed_part))};
	return g_memdup2(&surplus, sizeof(surplus));
}

void surplus_free(struct surplus *surplus)
{
	g_hash_table_unref(surplus->pages);
	g_array_unref(surplus->claims);
	g_array_unref(surplus->unblamed);
	g_free(surplus);
}

static double *pages_of(struct surplus *surplus, void *owner)
{
	double *pages = g_hash_table_lookup(surplus->pages, owner);
	if (!pages)
		g_hash_table_insert(surplus->pages, owner, pages = g_new0(double, 1));
	return pages;
}

void surplus_add_claims(struct surplus *surplus, const struct blamed_part *part)
{
	for (uint32_t i = 0; i < part->claim_count; i++) {
		/* What a transient stack's samples stand for has more likely been freed. */
		if (part->claims[i].is_transient)
			continue;
		*pages_of(surplus, part->claims[i].owner) += part->claims[i].pages;
		if (part->claims[i].period > 1)
			g_array_append_vals(surplus->claims, &(struct placed_claim){part->group, part->claims[i]}, 1);
	}
}

void surplus_add_blame(struct surplus *surplus, void *owner, double pages)
{
	*pages_of(surplus, owner) -= pages;
}

void surplus_add_unblamed(struct surplus *surplus, const struct blamed_part *part, size_t index)
{
	struct unblamed_part unblamed = {{part->group, part->pages, part->empty_ns, NULL, 0}, index};
	g_array_append_val(surplus->unblamed, unblamed);
}

/* above is the index of the first claim that is not below the part. */
static void blame_nearest(struct surplus *surplus, const struct unblamed_part *unblamed, size_t above,
			  blame_share *share, void *context)
{
	const struct placed_claim *claims = (const struct placed_claim *)surplus->claims->data;
	const struct blamed_part *part = &unblamed->part;
	double left = part->pages;
	for (size_t below = above; left > 0 && above - below < MIN(MAX_CLAIMS_TRIED, surplus->claims->len);) {
		uint64_t down = below ? part->group - claims[below - 1].group : UINT64_MAX;
		uint64_t up = above < surplus->claims->len ? claims[above].group - part->group : UINT64_MAX;
		const struct claim *claim = &claims[down < up ? --below : above++].claim;
		double *spare = pages_of(surplus, claim->owner), pages = fmin(left, *spare);
		if (pages <= 0 || claim->time_ns < part->empty_ns || !blame_is_in_reach(claim, MIN(down, up)))
			continue;
		*spare -= pages;
		left -= pages;
		share(context, unblamed->index, claim->owner, pages);
	}
}

void surplus_share_out(struct surplus *surplus, blame_share *share, void *context)
{
	size_t above = 0;
	FOR_EACH_ELEMENT (const struct unblamed_part, unblamed, surplus->unblamed) {
		while (above < surplus->claims->len &&
		       g_array_index(surplus->claims, struct placed_claim, above).group < unblamed->part.group)
			above++;
		blame_nearest(surplus, unblamed, above, share, context);
	}
}
