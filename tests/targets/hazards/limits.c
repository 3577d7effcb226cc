/* Needs most of what a resource limit leaves it. */
#include <sys/resource.h>

#include "tests/targets/hazards/hazard.h"

#define PENDING_LIMIT 32
#define OWN_TIMERS (PENDING_LIMIT / 2)
#define SPARE_BYTES (64 << 20)

static void work_a_little(void)
{
	burn();
	usleep(60000);
}

/* Pending signals are counted for each user of each user namespace, so in a new one the count is ours alone. */
static void limit_pending(void)
{
	if (unshare(CLONE_NEWUSER))
		hazard_skip("cannot make a user namespace");
	CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){PENDING_LIMIT, PENDING_LIMIT}) == 0);
}

static void limit_pending_with_threads(void)
{
	limit_pending();
	for (int i = 0; i < PENDING_LIMIT; i++)
		start_worker(work_a_little);
}

static void make_timers(void)
{
	timer_t timers[OWN_TIMERS];
	for (int i = 0; i < OWN_TIMERS; i++)
		CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timers[i]) == 0);
	for (int i = 0; i < OWN_TIMERS; i++)
		CHECK(timer_delete(timers[i]) == 0);
	burn();
	doze();
}

static void *live_to_be_sampled(void *unused)
{
	while (now_us(CLOCK_THREAD_CPUTIME_ID) < 60000)
		burn();
	return NULL;
}

static void outlive_threads(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, live_to_be_sampled, NULL) == 0 && pthread_join(thread, NULL) == 0);
	make_timers();
}

static void limit_address_space(void)
{
	unsigned long pages;
	FILE *statm = fopen("/proc/self/statm", "r");
	CHECK(statm && fscanf(statm, "%lu", &pages) == 1 && fclose(statm) == 0);
	rlim_t limit = pages * PAGE + SPARE_BYTES;
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
}

static void map_half(void)
{
	void *memory = mmap(NULL, SPARE_BYTES / 2, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(memory != MAP_FAILED && munmap(memory, SPARE_BYTES / 2) == 0);
	burn();
}

static const struct variant variants[] = {
	{"pending-signals", limit_pending_with_threads, make_timers},
	{"dead-threads", limit_pending, outlive_threads},
	{"address-space", limit_address_space, map_half, .special = true},
};
HAZARD_MAIN(variants)
