/* Shares out resident pages among the sampled faults near them. */
#include "daemon/collect/resident/blame.h"

#include <math.h>

#include "common/bounds.h"

/* Claims are held against pages in a window that reaches this many periods to each side. */
#define WINDOW_PERIODS 4
#define MAX_WINDOW_GROUPS 32
/* Claims that exceed the pages by less than this factor may all be right. */
#define OVERCLAIM_FACTOR 1.5
/* Between two samples of one stream of faults there is hardly ever a gap of more than this many periods. */
#define REACH_PERIODS 6
#define MAX_REACH_GROUPS 256

enum claim_filter {
	CLAIMS_STEADY = 1 << 0,
	CLAIMS_TRANSIENT = 1 << 1,
	CLAIMS_ALL = CLAIMS_STEADY | CLAIMS_TRANSIENT,
};

struct blaming {
	const struct blamed_part *parts;
	size_t count;
	uint64_t window_groups;
	blame_share *share;
	void *context;
};

static bool passes(const struct claim *claim, enum claim_filter filter)
{
	return filter & (claim->is_transient ? CLAIMS_TRANSIENT : CLAIMS_STEADY);
}

static uint64_t distance(const struct blamed_part *a, const struct blamed_part *b)
{
	return MAX(a->group, b->group) - MIN(a->group, b->group);
}

static double claimed_pages(const struct blamed_part *part, enum claim_filter filter)
{
	double pages = 0;
	for (const struct claim *claim = part->claims; claim < part->claims + part->claim_count; claim++)
		pages += passes(claim, filter) ? claim->pages : 0;
	return pages;
}

/* Gives pages of one part to the claims of the source. */
static void share_out(const struct blaming *blaming, size_t part, double pages, const struct blamed_part *source,
		      enum claim_filter filter)
{
	double claimed = claimed_pages(source, filter);
	for (const struct claim *claim = source->claims; claim < source->claims + source->claim_count; claim++)
		if (passes(claim, filter) && pages > 0)
			blaming->share(blaming->context, part, claim->owner, pages * claim->pages / claimed);
}

/* The part within the window that has such claims and is nearest, or NULL. */
static const struct blamed_part *nearest_in_window(const struct blaming *blaming, size_t index,
						   enum claim_filter filter)
{
	const struct blamed_part *part = &blaming->parts[index], *nearest = NULL;
	size_t end = MIN(index + blaming->window_groups + 1, blaming->count);
	for (size_t i = index - MIN(index, blaming->window_groups); i < end; i++) {
		const struct blamed_part *other = &blaming->parts[i];
		if (distance(part, other) <= blaming->window_groups && claimed_pages(other, filter) > 0 &&
		    (!nearest || distance(part, other) < distance(part, nearest)))
			nearest = other;
	}
	return nearest;
}

/* Where too much is claimed around a part, the share of it that steady stacks can account for. Otherwise -1. */
static double steady_share(const struct blaming *blaming, size_t index)
{
	double pages = 0, steady = 0, variance = 0, transient = 0;
	size_t end = MIN(index + blaming->window_groups + 1, blaming->count);
	for (size_t i = index - MIN(index, blaming->window_groups); i < end; i++) {
		const struct blamed_part *part = &blaming->parts[i];
		if (distance(part, &blaming->parts[index]) > blaming->window_groups)
			continue;
		pages += part->pages;
		for (const struct claim *claim = part->claims; claim < part->claims + part->claim_count; claim++) {
			*(claim->is_transient ? &transient : &steady) += claim->pages;
			variance += claim->is_transient ? 0 : claim->pages * (claim->period - 1);
		}
	}
	if (!steady || !transient || steady + transient <= OVERCLAIM_FACTOR * pages)
		return -1;
	/* What the steady claims fall short by is more likely sampling noise than the transient stacks' doing. */
	return fmin((steady + 2 * sqrt(variance)) / pages, 1);
}

bool blame_is_in_reach(const struct claim *claim, uint64_t groups)
{
	return ((double)groups - 1) * GROUP_PAGES < REACH_PERIODS * (claim->period - 1);
}

/* Whether a sample in the source may stand for faults in a part that has no sample of its own. */
static bool reaches(const struct blamed_part *source, const struct blamed_part *part)
{
	uint64_t groups = distance(source, part);
	for (const struct claim *claim = source->claims; claim < source->claims + source->claim_count; claim++) {
		if (blame_is_in_reach(claim, groups) && (groups == 1 || claim->time_ns >= part->empty_ns))
			return true;
		/*
		 * If it is full, it may be a huge page, which takes a single fault. The kernel lengthens the period
		 * after a sample, so a few of those can go unsampled even after one that stood only for itself.
		 */
		double unsampled = REACH_PERIODS * (claim->period - 1);
		if (source->pages == GROUP_PAGES && source->claim_count == 1)
			unsampled = fmax(unsampled, REACH_PERIODS);
		if (part->pages == GROUP_PAGES && !claim->is_transient && (double)groups <= unsampled &&
		    claim->time_ns >= part->empty_ns)
			return true;
	}
	return false;
}

/* Whose claims count for a part's pages. */
struct sources {
	double steady_share; /* -1 if all claims count alike. Then both below are the same part. */
	const struct blamed_part *steady, *transient;
};

static struct sources sources_at(const struct blaming *blaming, size_t index)
{
	double share = steady_share(blaming, index);
	if (share < 0)
		return (struct sources){share, &blaming->parts[index], &blaming->parts[index]};
	return (struct sources){share, nearest_in_window(blaming, index, CLAIMS_STEADY),
				nearest_in_window(blaming, index, CLAIMS_TRANSIENT)};
}

/* Those of the nearest part with claims, in one direction and with no hole between, if they reach this one. */
static struct sources sources_beside(const struct blaming *blaming, size_t index, int direction)
{
	for (size_t i = index + direction, steps = 1; i < blaming->count && steps <= MAX_REACH_GROUPS;
	     i += direction, steps++) {
		if (distance(&blaming->parts[i], &blaming->parts[index]) != steps)
			break;
		if (!blaming->parts[i].claim_count)
			continue;
		struct sources sources = sources_at(blaming, i);
		return reaches(sources.steady, &blaming->parts[index]) ? sources : (struct sources){0};
	}
	return (struct sources){0};
}

static void blame_part(const struct blaming *blaming, size_t index)
{
	const struct blamed_part *part = &blaming->parts[index];
	struct sources sources = sources_at(blaming, index);
	if (sources.steady_share < 0 && !part->claim_count) {
		struct sources below = sources_beside(blaming, index, -1), above = sources_beside(blaming, index, 1);
		bool above_is_nearer =
			!below.steady || (above.steady && distance(above.steady, part) < distance(below.steady, part));
		sources = above_is_nearer ? above : below;
	}
	if (!sources.steady)
		return;
	if (sources.steady_share < 0) {
		share_out(blaming, index, part->pages, sources.steady, CLAIMS_ALL);
		return;
	}
	share_out(blaming, index, sources.steady_share * part->pages, sources.steady, CLAIMS_STEADY);
	share_out(blaming, index, (1 - sources.steady_share) * part->pages, sources.transient, CLAIMS_TRANSIENT);
}

void blame_parts(const struct blamed_part *parts, size_t count, double period, blame_share *share, void *context)
{
	uint64_t window_groups = (uint64_t)CLAMP(ceil(WINDOW_PERIODS * period / GROUP_PAGES), 1, MAX_WINDOW_GROUPS);
	const struct blaming blaming = {parts, count, window_groups, share, context};
	for (size_t i = 0; i < count; i++)
		if (parts[i].pages)
			blame_part(&blaming, i);
}
