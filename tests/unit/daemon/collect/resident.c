/* The ledger of resident pages, against a simulated process whose true owners are known. */
#include "common/loops.h"
#include "daemon/collect/resident/ledger.h"
#include "tests/unit/unit.h"

#define PAGES (256 * GROUP_PAGES)

enum owner {
	NOBODY,
	CACHE,
	CHURN,
	LEAK,
	OWNERS
};

static struct simulation {
	struct ledger *ledger;
	GRand *random;
	int64_t now_ns;
	uint32_t period;
	uint32_t mapping_groups; /* How many groups each mapping has; 0 if there is only one mapping. */
	bool present[PAGES], swapped[PAGES], forked[PAGES];
	int references[OWNERS]; /* An element's address stands for its owner's stack. */
	int64_t blamed[OWNERS];
	struct ledger_totals totals;
} sim;

static void release(UNUSED void *context, void *stack)
{
	assert_true(--*(int *)stack >= 0);
}

static void scan(void)
{
	g_autoptr(GArray) pages = g_array_new(FALSE, FALSE, sizeof(struct scanned_pages));
	for (uint64_t group = 0; group < PAGES / GROUP_PAGES; group++) {
		struct scanned_pages found = {.group = group,
					      .mapping = sim.mapping_groups ? group / sim.mapping_groups : 0};
		for (uint64_t page = group * GROUP_PAGES; page < (group + 1) * GROUP_PAGES; page++) {
			if (sim.present[page])
				page_set_add(sim.swapped[page] ? &found.swapped : &found.resident, page);
			if (sim.forked[page])
				page_set_add(&found.forked, page);
		}
		if (page_set_count(found.resident) || page_set_count(found.swapped))
			g_array_append_val(pages, found);
	}
	struct page_scan whole = {.began_ns = ++sim.now_ns, .pages = pages};
	g_autoptr(GArray) rows = ledger_apply_scan(sim.ledger, &whole, NULL, &sim.totals);
	memset(sim.blamed, 0, sizeof(sim.blamed));
	FOR_EACH_ELEMENT (const struct ledger_row, row, rows)
		sim.blamed[(int *)row->stack - sim.references] += row->pages;
}

static void check_recent_pages(void)
{
	g_autoptr(GArray) pages = ledger_take_recent_pages(sim.ledger);
	for (guint i = pages->len; i--;)
		if (sim.present[g_array_index(pages, uint64_t, i)])
			g_array_remove_index_fast(pages, i);
	ledger_note_absent(sim.ledger, pages, ++sim.now_ns);
}

static void begin(uint32_t seed, uint32_t period)
{
	memset(&sim, 0, sizeof(sim));
	sim.ledger = ledger_new(release, NULL);
	sim.random = g_rand_new_with_seed(seed);
	g_random_set_seed(seed);
	sim.period = period;
}

static void end(void)
{
	ledger_free(sim.ledger);
	g_rand_free(sim.random);
	for (int owner = 0; owner < OWNERS; owner++)
		assert_int_equal(sim.references[owner], 0);
}

/* Every page faults, whether or not it is there. The faults of NOBODY are never sampled. */
static void touch(enum owner owner, uint64_t first, uint64_t count)
{
	for (uint64_t page = first; page < first + count; page++) {
		bool was_absent = !sim.present[page] || sim.swapped[page];
		sim.present[page] = true;
		sim.swapped[page] = false;
		if (!owner || g_rand_int_range(sim.random, 0, (int32_t)sim.period))
			continue;
		sim.references[owner]++;
		ledger_add_fault(sim.ledger, &(struct page_fault){page, ++sim.now_ns, sim.period, was_absent,
								  &sim.references[owner]});
	}
}

static void unmap(uint64_t first, uint64_t count)
{
	memset(&sim.present[first], 0, count);
}

/* Mappings are placed downwards, so each page of the leak has just been the churn's forty times. */
static void stale_samples_do_not_take_a_leak(UNUSED void **state)
{
	for (uint32_t seed = 1; seed <= 10; seed++) {
		begin(seed, 20 * seed);
		scan();
		uint64_t cache = 38400, leak = 25600, churn = 640, lowest = PAGES - cache;
		touch(CACHE, lowest, cache);
		for (uint64_t step = 0; step < leak / 16; step++) {
			touch(CHURN, lowest - churn, churn);
			unmap(lowest - churn, churn);
			touch(LEAK, lowest -= 16, 16);
			if (step % 10 == 0)
				check_recent_pages();
			if (step % 400 == 0)
				scan();
		}
		scan();
		assert_in_range(sim.blamed[LEAK], leak * 85 / 100, leak * 105 / 100);
		assert_in_range(sim.blamed[CACHE], cache * 90 / 100, cache * 105 / 100);
		assert_in_range(sim.totals.attributed, (cache + leak) * 95 / 100, cache + leak);
		end();
	}
}

static void never_more_is_blamed_than_is_there(UNUSED void **state)
{
	for (uint32_t seed = 1; seed <= 10; seed++) {
		begin(seed, seed % 2 ? 1 : 50);
		touch(NOBODY, 0, 5000);
		scan();
		for (int step = 1; step <= 200; step++) {
			uint64_t first = g_rand_int_range(sim.random, 0, 20000),
				 count = g_rand_int_range(sim.random, 1, 2000);
			if (g_rand_boolean(sim.random))
				touch(g_rand_int_range(sim.random, 0, OWNERS), first, count);
			else
				unmap(first, count);
			check_recent_pages();
			if (step % 40)
				continue;
			scan();
			int64_t present = 0;
			for (uint64_t page = 0; page < PAGES; page++)
				present += sim.present[page];
			assert_in_range(sim.totals.attributed + sim.totals.earlier, 0, present);
			assert_true(llabs(sim.blamed[CACHE] + sim.blamed[CHURN] + sim.blamed[LEAK] -
					  sim.totals.attributed) <= 2);
		}
		end();
	}
}

static void a_page_from_swap_keeps_its_first_toucher(UNUSED void **state)
{
	begin(1, 1);
	scan();
	touch(LEAK, 0, 4096);
	scan();
	memset(sim.swapped, true, 3072);
	scan();
	assert_int_equal(sim.blamed[LEAK], 1024);
	touch(CHURN, 0, 3072);
	scan();
	assert_int_equal(sim.blamed[LEAK], 4096);
	assert_int_equal(sim.blamed[CHURN], 0);
	end();
}

/* As after a fork whose child has gone, or under NUMA balancing. */
static void a_fault_on_a_mapped_page_moves_no_blame(UNUSED void **state)
{
	begin(1, 1);
	touch(NOBODY, 0, 1024);
	scan();
	touch(CACHE, 1024, 1024);
	scan();
	touch(CHURN, 0, 2048);
	scan();
	assert_int_equal(sim.totals.earlier, 1024);
	assert_int_equal(sim.blamed[CACHE], 1024);
	assert_int_equal(sim.blamed[CHURN], 0);
	end();
}

static void pages_with_no_fault_are_not_blamed_on_an_old_neighbour(UNUSED void **state)
{
	begin(1, 100);
	scan();
	touch(CACHE, 0, 10240);
	scan();
	touch(NOBODY, 10240, 20480);
	scan();
	assert_in_range(sim.blamed[CACHE], 10240 - GROUP_PAGES, 10240 + GROUP_PAGES);
	end();
}

static void the_end_of_a_burst_of_huge_pages_is_blamed(UNUSED void **state)
{
	begin(1, 1);
	scan();
	for (uint64_t group = 0; group < 16; group++) {
		touch(group < 13 ? LEAK : NOBODY, group * GROUP_PAGES, 1);
		touch(NOBODY, group * GROUP_PAGES + 1, GROUP_PAGES - 1);
	}
	scan();
	assert_int_equal(sim.blamed[LEAK], 16 * GROUP_PAGES);
	end();
}

/* On a fast machine a period is longer than a group, so some groups have no sample. */
static void copies_between_distant_samples_are_blamed(UNUSED void **state)
{
	const uint64_t all = 64 * GROUP_PAGES, copied = 16 * GROUP_PAGES;
	for (uint32_t period = 100; period <= 2000; period += 100) {
		begin(1, period);
		touch(NOBODY, 0, all);
		memset(sim.forked, true, all);
		scan();
		memset(sim.forked, false, copied);
		/* The child has written to these, so they are no longer shared either. */
		memset(&sim.forked[all - copied], false, copied);
		for (uint64_t page = period - 1; page < copied; page += period) {
			sim.references[LEAK]++;
			ledger_add_fault(sim.ledger, &(struct page_fault){page, ++sim.now_ns, period, false,
									  &sim.references[LEAK]});
		}
		scan();
		assert_int_equal(sim.blamed[LEAK], copied);
		assert_int_equal(sim.totals.earlier, all - copied);
		end();
	}
}

/* As a perf event does, this samples exactly each period-th fault. */
static void touch_in_burst(enum owner owner, uint64_t first, uint64_t count)
{
	touch(NOBODY, first, count);
	for (uint64_t page = first + sim.period - 1; page < first + count; page += sim.period) {
		sim.references[owner]++;
		ledger_add_fault(sim.ledger,
				 &(struct page_fault){page, ++sim.now_ns, sim.period, true, &sim.references[owner]});
	}
}

/* As in Python, on a fast machine. The mappings above them come with no fault, as with MAP_POPULATE. */
static void mappings_smaller_than_a_period_are_blamed(UNUSED void **state)
{
	const uint64_t cache = 76 * GROUP_PAGES;
	for (uint32_t period = 100; period <= 4000; period += 300) {
		begin(1, period);
		sim.mapping_groups = 2;
		scan();
		touch_in_burst(CACHE, 0, cache);
		touch(NOBODY, cache, cache);
		scan();
		assert_in_range(sim.blamed[CACHE], cache - period, cache);
		assert_int_equal(sim.totals.attributed, sim.blamed[CACHE]);
		end();
	}
}

static void a_surplus_goes_to_no_later_or_distant_mapping(UNUSED void **state)
{
	begin(1, 2 * GROUP_PAGES);
	sim.mapping_groups = 1;
	scan();
	touch_in_burst(CACHE, 0, 2 * GROUP_PAGES);
	unmap(0, GROUP_PAGES);
	touch(NOBODY, 100 * GROUP_PAGES, GROUP_PAGES);
	scan();
	assert_int_equal(sim.blamed[CACHE], GROUP_PAGES);
	touch(NOBODY, 2 * GROUP_PAGES, GROUP_PAGES);
	scan();
	assert_int_equal(sim.blamed[CACHE], GROUP_PAGES);
	end();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stale_samples_do_not_take_a_leak),
		cmocka_unit_test(never_more_is_blamed_than_is_there),
		cmocka_unit_test(a_page_from_swap_keeps_its_first_toucher),
		cmocka_unit_test(a_fault_on_a_mapped_page_moves_no_blame),
		cmocka_unit_test(pages_with_no_fault_are_not_blamed_on_an_old_neighbour),
		cmocka_unit_test(the_end_of_a_burst_of_huge_pages_is_blamed),
		cmocka_unit_test(copies_between_distant_samples_are_blamed),
		cmocka_unit_test(mappings_smaller_than_a_period_are_blamed),
		cmocka_unit_test(a_surplus_goes_to_no_later_or_distant_mapping),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
