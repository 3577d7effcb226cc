/* One thread, nearly always in a call that the kernel restarts after a stop. None may fail or end early. */
#include <linux/futex.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "tests/targets/hazards/hazard.h"

#define NAP_US 5000

/* Burns a little too, so that it has ticks to take. */
#define CHECK_SLEEPS(condition) \
	do { \
		int64_t began_us = now_us(CLOCK_MONOTONIC); \
		CHECK(condition); \
		CHECK(now_us(CLOCK_MONOTONIC) - began_us >= NAP_US); \
		burn(); \
	} while (0)

static const struct timespec nap = {.tv_nsec = NAP_US * 1000};
static int ends[2];
static uint8_t sequence;

static void in_nanosleep(void)
{
	CHECK_SLEEPS(nanosleep(&nap, NULL) == 0);
}

static void in_poll(void)
{
	CHECK_SLEEPS(poll(NULL, 0, NAP_US / 1000) == 0);
}

static struct pollfd crowd[16384];
static nfds_t crowd_size;

static void gather_crowd(void)
{
	struct rlimit limit;
	CHECK(pipe(ends) == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0);
	limit.rlim_cur = limit.rlim_max;
	CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
	while (crowd_size < COUNT(crowd) && crowd_size < limit.rlim_cur)
		crowd[crowd_size++] = (struct pollfd){.fd = ends[0], .events = POLLIN};
}

/* It uses its CPU time in the kernel, much of it on the way to sleep: a tick is often owed while it sleeps. */
static void in_crowded_poll(void)
{
	int result = poll(crowd, crowd_size, 10);
	/* Only a living injector can drop the tick that its stop has set free: a documented risk. */
	if (result < 0 && errno == EINTR && getenv("HAZARD_INJECTOR_DIES"))
		hazard_window("a tick that was owed to a thread whose injector was killed");
	else
		CHECK(result == 0);
}

static void nap_briefly(void)
{
	CHECK(nanosleep(&nap, NULL) == 0);
	spin(30);
}

/* Threads that sleep at once, so that their timers are long overdue when a kernel tick finds them running. */
static void start_nappers(void)
{
	for (int i = 0; i < 40; i++)
		start_worker(nap_briefly);
}

static void in_select(void)
{
	struct timeval left = {.tv_usec = NAP_US};
	CHECK_SLEEPS(select(0, NULL, NULL, NULL, &left) == 0);
}

static void in_futex(void)
{
	uint32_t word = 0;
	CHECK_SLEEPS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &nap) == -1 && errno == ETIMEDOUT);
}

static void feed(void)
{
	doze();
	CHECK(write(ends[1], &sequence, 1) == 1);
	sequence++;
}

static void start_feeding(void)
{
	CHECK(pipe(ends) == 0);
	start_peer(feed);
}

static void in_read(void)
{
	uint8_t byte;
	CHECK(read(ends[0], &byte, 1) == 1 && byte == sequence++);
	burn();
}

static const struct variant variants[] = {
	{"nanosleep", NULL, in_nanosleep},
	{"poll", NULL, in_poll},
	{"select", NULL, in_select},
	{"futex", NULL, in_futex},
	{"read", start_feeding, in_read},
	{"crowded-poll", gather_crowd, in_crowded_poll},
	{"nappers", start_nappers, doze, .special = true},
};
HAZARD_MAIN(variants)
