/* Turns a scan and a ledger's samples into resident pages by stack. */
#include <math.h>

#include "common/loops.h"
#include "daemon/collect/resident/blame.h"
#include "daemon/collect/resident/ledger_private.h"
#include "daemon/collect/resident/surplus.h"

/* A stack of which more than this share of the pages has been seen to go is transient. */
#define TRANSIENT_SHARE 0.1
/* Sampled blocks say whose the pages are for this many groups around them. */
#define HEAP_REACH_GROUPS 2
#define MIN_MOVED_PAGES 64

/* The large blocks that lie in one group. */
struct large_pages {
	double estimate, variance;
};

struct tallying {
	struct ledger *ledger;
	bool has_heap;
	GHashTable *large_pages; /* By the number of the group. */
	double period;
	struct departures departures; /* What has not yet been found again elsewhere. */
	double earlier, heap, attributed, outside_heap;
	struct surplus *surplus; /* Of anonymous memory. */
	GArray *unblamed_heap_shares; /* For each part that it has been given as unblamed. */

	/* The scanned pages of one mapping and backing. For each there is an element in the arrays below. */
	const struct scanned_pages *scanned;
	size_t count;
	struct blamed_part *parts;
	double *heap_shares;
	bool *is_blamed;
};

static struct page_group *group_of(const struct tallying *tallying, size_t index)
{
	return ledger_find_group(tallying->ledger, tallying->scanned[index].group);
}

static GHashTable *spread_large_blocks(const GArray *blocks)
{
	GHashTable *by_group = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (guint i = 0; blocks && i < blocks->len; i++) {
		const struct large_block *block = &g_array_index(blocks, struct large_block, i);
		for (uint64_t page = block->first_page, end = page + block->pages, next; page < end; page = next) {
			next = MIN((page / GROUP_PAGES + 1) * GROUP_PAGES, end);
			void *key = GSIZE_TO_POINTER(page / GROUP_PAGES);
			struct large_pages *sum = g_hash_table_lookup(by_group, key);
			if (!sum)
				g_hash_table_insert(by_group, key, sum = g_new0(struct large_pages, 1));
			double pages = (double)(next - page);
			sum->estimate += pages * block->multiplier;
			sum->variance += pages * pages * block->multiplier * (block->multiplier - 1);
		}
	}
	return by_group;
}

/* The share of a part's pages that belongs to the allocator whose blocks are recorded. */
static double find_heap_share(const struct tallying *tallying, size_t index)
{
	const struct scanned_pages *own = &tallying->scanned[index];
	if (!tallying->has_heap || own->backing != BACKING_ANONYMOUS)
		return 0;
	if (own->is_brk ||
	    own->group * GROUP_PAGES - tallying->ledger->first_arena_page < tallying->ledger->arena_pages)
		return 1;
	struct large_pages large = {0};
	double resident = 0;
	size_t end = MIN(index + HEAP_REACH_GROUPS + 1, tallying->count);
	for (size_t i = index - MIN(index, HEAP_REACH_GROUPS); i < end; i++) {
		uint64_t group = tallying->scanned[i].group;
		uint64_t distance = MAX(group, own->group) - MIN(group, own->group);
		if (distance <= 1 && group_of(tallying, i)->is_heap)
			return 1;
		if (distance > HEAP_REACH_GROUPS)
			continue;
		const struct large_pages *sum = g_hash_table_lookup(tallying->large_pages, GSIZE_TO_POINTER(group));
		large.estimate += sum ? sum->estimate : 0;
		large.variance += sum ? sum->variance : 0;
		resident += page_set_count(tallying->scanned[i].resident);
	}
	/* Blocks so large that each is sampled have no noise to smooth out, and their edges are exact. */
	if (large.variance < GROUP_PAGES) {
		const struct large_pages *sum =
			g_hash_table_lookup(tallying->large_pages, GSIZE_TO_POINTER(own->group));
		return sum ? fmin(sum->estimate / MAX(page_set_count(own->resident), 1), 1) : 0;
	}
	return fmin((large.estimate + 2 * sqrt(large.variance)) / fmax(resident, 1), 1);
}

/* Returns the array that the parts' claims are in. */
static GArray *fill_parts(struct tallying *tallying)
{
	GArray *claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
	for (size_t i = 0; i < tallying->count; i++) {
		const struct page_group *group = group_of(tallying, i);
		const struct page_set *resident = &tallying->scanned[i].resident;
		guint first = claims->len;
		for (guint j = 0; group->samples && j < group->samples->len; j++) {
			const struct page_sample *sample = &g_array_index(group->samples, struct page_sample, j);
			const struct toucher *toucher = sample->toucher;
			struct claim claim = {sample->toucher, sample->pages, sample->period, sample->time_ns,
					      toucher->gone_pages > TRANSIENT_SHARE * toucher->touched_pages};
			if (page_set_has(resident, sample->page))
				g_array_append_val(claims, claim);
		}
		tallying->parts[i] = (struct blamed_part){
			.group = group->number,
			.pages = page_set_count(page_set_without(*resident, &group->earlier)),
			.empty_ns = group->empty_ns,
			.claim_count = claims->len - first,
		};
	}
	for (size_t i = 0, first = 0; i < tallying->count; first += tallying->parts[i++].claim_count)
		if (tallying->parts[i].claim_count)
			tallying->parts[i].claims = &g_array_index(claims, struct claim, first);
	return claims;
}

static void blame_toucher(struct tallying *tallying, struct toucher *toucher, enum backing backing, double pages,
			  double heap_share)
{
	double heap_pages = pages * heap_share;
	toucher->blamed_pages[BACKING_HEAP] += heap_pages;
	toucher->blamed_pages[backing] += pages - heap_pages;
	if (backing == BACKING_FILE)
		return;
	tallying->attributed += pages;
	tallying->outside_heap += pages - heap_pages;
}

static void add_share(void *context, size_t part, void *owner, double pages)
{
	struct tallying *tallying = context;
	enum backing backing = tallying->scanned[part].backing;
	blame_toucher(tallying, owner, backing, pages, tallying->heap_shares[part]);
	tallying->is_blamed[part] = true;
	if (backing == BACKING_ANONYMOUS)
		surplus_add_blame(tallying->surplus, owner, pages);
}

static void add_share_of_surplus(void *context, size_t part, void *owner, double pages)
{
	struct tallying *tallying = context;
	blame_toucher(tallying, owner, BACKING_ANONYMOUS, pages,
		      g_array_index(tallying->unblamed_heap_shares, double, part));
}

static void add_to_surplus(struct tallying *tallying, size_t index)
{
	struct blamed_part part = tallying->parts[index];
	surplus_add_claims(tallying->surplus, &part);
	/* Pages that were moved here may have just been found to be from before the attach. */
	part.pages = page_set_count(
		page_set_without(tallying->scanned[index].resident, &group_of(tallying, index)->earlier));
	if (!part.pages || tallying->is_blamed[index])
		return;
	surplus_add_unblamed(tallying->surplus, &part, tallying->unblamed_heap_shares->len);
	g_array_append_val(tallying->unblamed_heap_shares, tallying->heap_shares[index]);
}

/* Gives a part the departed sample that lay at the same fraction of the old block. */
static void plant_sample(struct tallying *tallying, size_t index, double fraction)
{
	const struct departures *departures = &tallying->departures;
	const struct page_sample *old = &g_array_index(departures->samples, struct page_sample, 0);
	const struct page_sample *last = old + departures->samples->len - 1;
	for (double passed = old->pages; old < last && passed < fraction * departures->sampled_pages;)
		passed += (++old)->pages;
	const struct blamed_part *part = &tallying->parts[index];
	struct page_sample sample = {old->toucher, part->group * GROUP_PAGES, old->time_ns, part->pages, 1, 0};
	while (!page_set_has(&tallying->scanned[index].resident, sample.page))
		sample.page++;
	old->toucher->samples++;
	old->toucher->gone_pages = fmax(old->toucher->gone_pages - part->pages, 0);
	ledger_put_sample(tallying->ledger, group_of(tallying, index), &sample);
	add_share(tallying, index, old->toucher, part->pages);
}

/*
 * mremap, and so realloc of a large block, moves pages with no fault and no record. They show as a new mapping whose
 * front is resident but has no sample, just when a like number of pages has gone from elsewhere.
 */
static void follow_move(struct tallying *tallying)
{
	struct departures *departures = &tallying->departures;
	size_t count = 0;
	double pages = 0;
	for (; count < tallying->count && tallying->parts[count].pages && !tallying->is_blamed[count] &&
	       tallying->parts[count].empty_ns >= tallying->ledger->previous_scan_ns;
	     count++)
		pages += tallying->parts[count].pages;
	/* The block may have grown, and have been moved several times, since the last scan. */
	double departed = departures->sampled_pages + (double)departures->earlier_pages;
	if (!tallying->scanned->starts_mapping || pages < MIN_MOVED_PAGES || departed < pages / 4)
		return;
	double passed = 0, earlier = pages * (double)departures->earlier_pages / departed;
	for (size_t i = 0; i < count; passed += tallying->parts[i++].pages) {
		double middle = passed + tallying->parts[i].pages / 2.0;
		if (middle > earlier && departures->samples->len) {
			plant_sample(tallying, i, (middle - earlier) / (pages - earlier));
		} else {
			struct page_group *group = group_of(tallying, i);
			group->earlier = page_set_union(group->earlier, &tallying->scanned[i].resident);
		}
	}
	if (pages > departed / 2)
		departures->sampled_pages = departures->earlier_pages = 0;
}

static void tally_mapping(struct tallying *tallying)
{
	g_autofree struct blamed_part *parts = tallying->parts = g_new(struct blamed_part, tallying->count);
	g_autofree double *heap_shares = tallying->heap_shares = g_new(double, tallying->count);
	g_autofree bool *is_blamed = tallying->is_blamed = g_new0(bool, tallying->count);
	g_autoptr(GArray) claims = fill_parts(tallying);
	for (size_t i = 0; i < tallying->count; i++)
		heap_shares[i] = find_heap_share(tallying, i);
	blame_parts(parts, tallying->count, tallying->period, add_share, tallying);
	follow_move(tallying);
	for (size_t i = 0; i < tallying->count && tallying->scanned->backing == BACKING_ANONYMOUS; i++)
		add_to_surplus(tallying, i);
	for (size_t i = 0; i < tallying->count && tallying->scanned->backing != BACKING_FILE; i++) {
		const struct page_set *resident = &tallying->scanned[i].resident;
		unsigned earlier = page_set_count(page_set_intersection(*resident, &group_of(tallying, i)->earlier));
		tallying->earlier += earlier;
		tallying->heap += heap_shares[i] * (page_set_count(*resident) - earlier);
	}
}

/* The mean over the pages that the samples stand for. */
static double find_usual_period(const struct ledger *ledger)
{
	double pages = 0, sum = 0;
	FOR_EACH_KEY (const struct page_group, group, ledger->groups) {
		for (guint i = 0; group->samples && i < group->samples->len; i++) {
			const struct page_sample *sample = &g_array_index(group->samples, struct page_sample, i);
			pages += sample->pages;
			sum += (double)sample->pages * sample->period;
		}
	}
	return pages ? sum / pages : 1;
}

static GArray *take_rows(const struct ledger *ledger)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct ledger_row));
	FOR_EACH_VALUE (struct toucher, toucher, ledger->touchers) {
		for (enum backing backing = 0; backing < BACKING_COUNT; backing++) {
			struct ledger_row row = {toucher->stack, backing, llround(toucher->blamed_pages[backing])};
			toucher->blamed_pages[backing] = 0;
			if (row.pages && toucher->samples)
				g_array_append_val(rows, row);
		}
	}
	return rows;
}

GArray *ledger_make_rows(struct ledger *ledger, const struct page_scan *scan, const GArray *large_blocks,
			 const struct departures *departures, struct ledger_totals *ret_totals)
{
	g_autoptr(GHashTable) large_pages = spread_large_blocks(large_blocks);
	CLEANUP(surplus_free) struct surplus *surplus = surplus_new();
	g_autoptr(GArray) unblamed_heap_shares = g_array_new(FALSE, FALSE, sizeof(double));
	struct tallying tallying = {.ledger = ledger,
				    .surplus = surplus,
				    .unblamed_heap_shares = unblamed_heap_shares,
				    .has_heap = large_blocks != NULL,
				    .large_pages = large_pages,
				    .period = find_usual_period(ledger),
				    .departures = *departures};
	const struct scanned_pages *all = (const struct scanned_pages *)scan->pages->data;
	for (size_t first = 0, end = 0; first < scan->pages->len; first = end) {
		while (end < scan->pages->len && all[end].mapping == all[first].mapping &&
		       all[end].backing == all[first].backing)
			end++;
		tallying.scanned = &all[first];
		tallying.count = end - first;
		tally_mapping(&tallying);
	}
	surplus_share_out(surplus, add_share_of_surplus, &tallying);
	*ret_totals =
		(struct ledger_totals){llround(tallying.earlier), llround(tallying.heap), llround(tallying.attributed),
				       llround(tallying.outside_heap), llround(tallying.period)};
	return take_rows(ledger);
}
