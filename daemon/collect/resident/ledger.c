/* Follows sampled pages from their faults until they are gone. */
#include "daemon/collect/resident/ledger_private.h"

#include "common/loops.h"

#define RECENT_CHECKS 3
#define MAX_RECENT_PAGES 1024
/* A sampled copy on write stands for those within so many periods of it. The kernel can double the period at a sample.
 */
#define COPY_REACH_PERIODS 2
#define MAX_COPY_REACH_GROUPS 256

struct page_group *ledger_find_group(const struct ledger *ledger, uint64_t number)
{
	return g_hash_table_lookup(ledger->groups, &number);
}

static struct page_group *get_group(struct ledger *ledger, uint64_t number)
{
	struct page_group *group = ledger_find_group(ledger, number);
	if (group)
		return group;
	group = g_new(struct page_group, 1);
	*group = (struct page_group){.number = number, .empty_ns = ledger->scanned_ns};
	g_hash_table_add(ledger->groups, group);
	return group;
}

static guint sample_count(const struct page_group *group)
{
	return group && group->samples ? group->samples->len : 0;
}

static struct page_sample *sample_at(const struct page_group *group, guint index)
{
	return &g_array_index(group->samples, struct page_sample, index);
}

/* Returns the toucher with one more sample. Takes the reference to stack. */
static struct toucher *use_toucher(struct ledger *ledger, void *stack)
{
	struct toucher *toucher = g_hash_table_lookup(ledger->touchers, stack);
	if (toucher) {
		ledger->release(ledger->context, stack);
	} else {
		toucher = g_new0(struct toucher, 1);
		toucher->stack = stack;
		g_hash_table_insert(ledger->touchers, stack, toucher);
	}
	toucher->samples++;
	return toucher;
}

/* Touchers with no sample stay until the next scan, so that one whose pages all go at once is still known for that. */
static void drop_unused_touchers(struct ledger *ledger)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, ledger->touchers);
	for (struct toucher *toucher; g_hash_table_iter_next(&each, NULL, (void **)&toucher);) {
		if (toucher->samples)
			continue;
		ledger->release(ledger->context, toucher->stack);
		g_hash_table_iter_remove(&each);
	}
}

static void remove_sample(struct page_group *group, guint index, bool has_gone)
{
	const struct page_sample *sample = sample_at(group, index);
	sample->toucher->gone_pages += has_gone ? sample->pages : 0;
	sample->toucher->samples--;
	g_array_remove_index_fast(group->samples, index);
}

/* One of the two stands for both from now on. It is drawn by weight, which keeps every stack's expected share. */
static void merge_sample(struct page_group *group, const struct page_sample *sample)
{
	struct page_sample *other = sample_at(group, 0);
	FOR_EACH_ELEMENT (struct page_sample, candidate, group->samples) {
		bool matches = candidate->toucher == sample->toucher, other_matches = other->toucher == sample->toucher;
		if (matches != other_matches ? matches : candidate->pages < other->pages)
			other = candidate;
	}
	float pages = other->pages + sample->pages;
	float period = (other->pages * other->period + sample->pages * sample->period) / pages;
	bool replaces = g_random_double() * pages < sample->pages;
	(replaces ? other : sample)->toucher->samples--;
	if (replaces)
		*other = *sample;
	other->pages = pages;
	other->period = period;
}

void ledger_put_sample(struct ledger *ledger, struct page_group *group, const struct page_sample *sample)
{
	group->samples = group->samples ?: g_array_new(FALSE, FALSE, sizeof(struct page_sample));
	if (group->samples->len < GROUP_SAMPLES)
		g_array_append_vals(group->samples, sample, 1);
	else
		merge_sample(group, sample);
	if (sample->checks_left)
		g_hash_table_add(ledger->recent, group);
}

/* A page also faults when it comes back from swap, when a fork has protected it, and when NUMA balancing looks at it.
 */
static bool brings_new_page(const struct page_group *group, const struct page_fault *fault)
{
	if (page_set_has(&group->swapped, fault->page))
		return false;
	return fault->was_absent || !page_set_has(&group->present, fault->page) ||
	       page_set_has(&group->forked, fault->page);
}

/* Forked pages also stop being shared when the other process ends, so only those near a sample count as copied. */
static void mark_being_copied(const struct ledger *ledger, const struct page_fault *fault)
{
	uint64_t reach = MIN((uint64_t)fault->period * COPY_REACH_PERIODS, MAX_COPY_REACH_GROUPS * GROUP_PAGES);
	uint64_t last = (fault->page + reach) / GROUP_PAGES;
	for (uint64_t number = (fault->page - MIN(fault->page, reach)) / GROUP_PAGES; number <= last; number++) {
		struct page_group *group = ledger_find_group(ledger, number);
		if (group)
			group->is_being_copied = true;
	}
}

void ledger_add_fault(struct ledger *ledger, const struct page_fault *fault)
{
	struct page_group *group = get_group(ledger, fault->page / GROUP_PAGES);
	if (!brings_new_page(group, fault)) {
		ledger->release(ledger->context, fault->stack);
		return;
	}
	page_set_remove(&group->earlier, fault->page);
	if (fault->period > 1 && page_set_has(&group->forked, fault->page))
		mark_being_copied(ledger, fault);
	struct page_sample sample = {use_toucher(ledger, fault->stack),
				     fault->page,
				     fault->time_ns,
				     fault->period,
				     fault->period,
				     RECENT_CHECKS};
	sample.toucher->touched_pages += fault->period;
	for (guint i = 0; i < sample_count(group); i++) {
		if (sample_at(group, i)->page != fault->page)
			continue;
		/* Faults do not come in order, as each has to be unwound. */
		if (sample_at(group, i)->time_ns > fault->time_ns) {
			sample.toucher->gone_pages += fault->period;
			sample.toucher->samples--;
			return;
		}
		remove_sample(group, i, fault->was_absent);
		break;
	}
	ledger_put_sample(ledger, group, &sample);
}

void ledger_mark_heap(struct ledger *ledger, uint64_t page)
{
	get_group(ledger, page / GROUP_PAGES)->is_heap = true;
}

void ledger_set_arena(struct ledger *ledger, uint64_t first_page, uint64_t pages)
{
	ledger->first_arena_page = first_page;
	ledger->arena_pages = pages;
}

GArray *ledger_take_recent_pages(struct ledger *ledger)
{
	GArray *pages = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	GHashTableIter each;
	g_hash_table_iter_init(&each, ledger->recent);
	for (struct page_group *group; g_hash_table_iter_next(&each, (void **)&group, NULL);) {
		bool has_more = false;
		FOR_EACH_ELEMENT (struct page_sample, sample, group->samples) {
			if (!sample->checks_left)
				continue;
			if (pages->len < MAX_RECENT_PAGES)
				g_array_append_val(pages, sample->page);
			has_more |= --sample->checks_left;
		}
		if (!has_more)
			g_hash_table_iter_remove(&each);
	}
	return pages;
}

bool ledger_has_recent_pages(const struct ledger *ledger)
{
	return g_hash_table_size(ledger->recent);
}

void ledger_note_absent(struct ledger *ledger, const GArray *pages, int64_t began_ns)
{
	FOR_EACH_ELEMENT (const uint64_t, page, pages) {
		struct page_group *group = ledger_find_group(ledger, *page / GROUP_PAGES);
		for (guint i = sample_count(group); i--;)
			if (sample_at(group, i)->page == *page && sample_at(group, i)->time_ns < began_ns)
				remove_sample(group, i, true);
	}
}

static int compare_numbers(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

GArray *ledger_known_groups(const struct ledger *ledger)
{
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	FOR_EACH_KEY (const struct page_group, group, ledger->groups)
		g_array_append_vals(
			numbers, ((uint64_t[]){group->number - !!group->number, group->number, group->number + 1}), 3);
	g_array_sort(numbers, compare_numbers);
	guint kept = 0;
	FOR_EACH_ELEMENT (const uint64_t, number, numbers)
		if (!kept || *number != g_array_index(numbers, uint64_t, kept - 1))
			g_array_index(numbers, uint64_t, kept++) = *number;
	return g_array_set_size(numbers, kept);
}

/* What a scan has found in one group, over all its mappings. */
struct found_pages {
	struct page_set present, swapped, forked;
	struct page_set anonymous; /* Of those that are present. */
};

static GHashTable *gather_by_group(struct ledger *ledger, const struct page_scan *scan)
{
	GHashTable *by_group = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	FOR_EACH_ELEMENT (const struct scanned_pages, pages, scan->pages) {
		struct page_group *group = get_group(ledger, pages->group);
		struct found_pages *found = g_hash_table_lookup(by_group, group);
		if (!found)
			g_hash_table_insert(by_group, group, found = g_new0(struct found_pages, 1));
		struct page_set present = page_set_union(pages->resident, &pages->swapped);
		found->present = page_set_union(found->present, &present);
		found->swapped = page_set_union(found->swapped, &pages->swapped);
		found->forked = page_set_union(found->forked, &pages->forked);
		if (pages->backing == BACKING_ANONYMOUS)
			found->anonymous = page_set_union(found->anonymous, &present);
	}
	return by_group;
}

static void remove_departed_samples(const struct ledger *ledger, struct page_group *group, int64_t began_ns,
				    struct departures *departures)
{
	for (guint i = sample_count(group); i--;) {
		const struct page_sample *sample = sample_at(group, i);
		if (sample->time_ns >= began_ns || page_set_has(&group->present, sample->page))
			continue;
		if (sample->time_ns < ledger->scanned_ns) {
			sample->toucher->samples++;
			departures->sampled_pages += sample->pages;
			g_array_append_vals(departures->samples, sample, 1);
		}
		remove_sample(group, i, true);
	}
}

static void update_group(const struct ledger *ledger, struct page_group *group, const struct found_pages *found,
			 int64_t began_ns, struct departures *departures)
{
	if (!ledger->scanned_ns) {
		/* Sampling starts before the first scan. A group with samples is being filled by them. */
		bool is_sampled = sample_count(group) && !page_set_count(found->forked);
		double sampled_pages = 0;
		for (guint i = 0; is_sampled && i < sample_count(group); i++)
			sampled_pages += sample_at(group, i)->pages;
		if (2 * sampled_pages < page_set_count(found->present))
			group->earlier = found->present;
	}
	departures->earlier_pages += page_set_count(page_set_without(group->earlier, &found->present));
	group->earlier = page_set_intersection(group->earlier, &found->present);
	if (group->is_being_copied) {
		struct page_set copied = page_set_without(group->forked, &found->forked);
		group->earlier = page_set_without(group->earlier, &copied);
	}
	if (!page_set_count(page_set_without(found->present, &group->earlier)))
		group->empty_ns = began_ns;
	group->is_heap &= page_set_count(found->anonymous) > 0;
	group->is_being_copied = false;
	group->present = found->present;
	group->swapped = found->swapped;
	group->forked = found->forked;
	remove_departed_samples(ledger, group, began_ns, departures);
}

static int compare_sample_pages(const void *a, const void *b)
{
	return compare_numbers(&((const struct page_sample *)a)->page, &((const struct page_sample *)b)->page);
}

GArray *ledger_apply_scan(struct ledger *ledger, const struct page_scan *scan, const GArray *large_blocks,
			  struct ledger_totals *ret_totals)
{
	static const struct found_pages nothing;
	g_autoptr(GHashTable) by_group = gather_by_group(ledger, scan);
	g_autoptr(GArray) departed = g_array_new(FALSE, FALSE, sizeof(struct page_sample));
	struct departures departures = {.samples = departed};
	GHashTableIter each;
	g_hash_table_iter_init(&each, ledger->groups);
	for (struct page_group *group; g_hash_table_iter_next(&each, (void **)&group, NULL);) {
		const struct found_pages *found = g_hash_table_lookup(by_group, group);
		update_group(ledger, group, found ?: &nothing, scan->began_ns, &departures);
		if (found || sample_count(group))
			continue;
		g_hash_table_remove(ledger->recent, group);
		g_hash_table_iter_remove(&each);
	}
	ledger->previous_scan_ns = ledger->scanned_ns;
	ledger->scanned_ns = scan->began_ns;
	g_array_sort(departed, compare_sample_pages);
	GArray *rows = ledger_make_rows(ledger, scan, large_blocks, &departures, ret_totals);
	FOR_EACH_ELEMENT (const struct page_sample, sample, departed)
		sample->toucher->samples--;
	drop_unused_touchers(ledger);
	return rows;
}

static void group_free(void *data)
{
	struct page_group *group = data;
	if (group->samples)
		g_array_unref(group->samples);
	g_free(group);
}

struct ledger *ledger_new(void (*release)(void *context, void *stack), void *context)
{
	struct ledger *ledger = g_new(struct ledger, 1);
	*ledger = (struct ledger){
		.groups = g_hash_table_new_full(g_int64_hash, g_int64_equal, group_free, NULL),
		.touchers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.recent = g_hash_table_new(NULL, NULL),
		.release = release,
		.context = context,
	};
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	FOR_EACH_VALUE (const struct toucher, toucher, ledger->touchers)
		ledger->release(ledger->context, toucher->stack);
	g_hash_table_unref(ledger->touchers);
	g_hash_table_unref(ledger->recent);
	g_hash_table_unref(ledger->groups);
	g_free(ledger);
}
