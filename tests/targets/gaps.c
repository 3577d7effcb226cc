/*
 * Measures the time that is taken from it, as gaps between readings of the clock. Each line of input starts a window.
 *
 * gaps depth FRAMES [empty]
 *   Spins under that many distinct frames. "MS HZ" prints the mean of the MS * HZ / 1000 longest gaps in microseconds.
 *   With "empty" it has a timer and a handler that does nothing.
 * gaps spinning|napping|both THREADS
 *   One thread spins, or naps, or one does each; the rest sleep. Every line prints the longest gap since the last.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define MAX_GAPS 100000

static double cycles_per_us;
static unsigned long gaps[MAX_GAPS];

static double now_us(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int longest_first(const void *a, const void *b)
{
	return (*(const unsigned long *)a < *(const unsigned long *)b) -
	       (*(const unsigned long *)a > *(const unsigned long *)b);
}

static __attribute__((noinline)) void measure(long ms, long hz)
{
	long count = 0, wanted = ms * hz / 1000;
	unsigned long last = __rdtsc(), end = last + (unsigned long)((double)ms * 1000 * cycles_per_us);
	for (unsigned long now; (now = __rdtsc()) < end; last = now)
		if ((double)(now - last) > cycles_per_us / 2 && count < MAX_GAPS)
			gaps[count++] = now - last;
	qsort(gaps, count, sizeof(*gaps), longest_first);
	/* The longest tenth is left out: it is other tasks and the hypervisor. */
	double sum = 0;
	long used = 0;
	for (long i = wanted / 10; i < wanted && i < count; i++, used++)
		sum += (double)gaps[i];
	printf("%.2f\n", used ? sum / (double)used / cycles_per_us : 0);
}

static void serve(void)
{
	puts("ready");
	for (long ms, hz; scanf("%ld %ld", &ms, &hz) == 2;)
		measure(ms, hz);
}

typedef void level(int left);
static level *levels[128];
#define LEVEL(n) \
	static __attribute__((noinline)) void level_##n(int left) \
	{ \
		volatile char room[16 + 0##n % 8 * 16]; \
		room[0] = 0##n; \
		left > 1 ? levels[0##n + 1](left - 1) : serve(); \
		room[1] = room[0]; \
	}
#define NAME(n) level_##n,
#define EIGHT(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define SIXTY_FOUR(each, n) \
	EIGHT(each, n##0) \
	EIGHT(each, n##1) \
	EIGHT(each, n##2) EIGHT(each, n##3) EIGHT(each, n##4) EIGHT(each, n##5) EIGHT(each, n##6) EIGHT(each, n##7)
/* clang-format off */
SIXTY_FOUR(LEVEL, 0)
SIXTY_FOUR(LEVEL, 1)
static level *levels[128] = {SIXTY_FOUR(NAME, 0) SIXTY_FOUR(NAME, 1)};
/* clang-format on */

static void do_nothing(int signal)
{
	(void)signal;
}

static void start_empty_handler(void)
{
	static char stack[65536];
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_ONSTACK | SA_RESTART};
	sigfillset(&action.sa_mask);
	sigaction(SIGURG, &action, NULL);
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = gettid()};
	timer_t timer;
	timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
	timer_settime(timer, 0, &(struct itimerspec){{0, 1000000000 / 99}, {0, 1000000000 / 99}}, NULL);
}

static _Atomic unsigned long longest;

static void note_gap(unsigned long *last)
{
	unsigned long now = __rdtsc();
	if (now - *last > longest)
		longest = now - *last;
	*last = now;
}

static void *spin(void *unused)
{
	for (unsigned long last = __rdtsc();;)
		note_gap(&last);
	return unused;
}

static void *sleep_on(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void watch_pauses(const char *how, long threads)
{
	pthread_t id;
	for (long i = 1; i < threads; i++)
		pthread_create(&id, NULL, i == 1 && !strcmp(how, "both") ? spin : sleep_on, NULL);
	puts("ready");
	struct pollfd input = {.fd = 0, .events = POLLIN};
	struct timespec nap = {.tv_nsec = strcmp(how, "spinning") != 0 ? 50000 : 0};
	char line[16];
	for (unsigned long last = __rdtsc();; note_gap(&last)) {
		for (int i = 0; !nap.tv_nsec && i < 1000; i++)
			note_gap(&last);
		if (ppoll(&input, 1, &nap, NULL) <= 0)
			continue;
		if (read(0, line, sizeof(line)) <= 0)
			return;
		printf("%.0f\n", (double)longest / cycles_per_us);
		longest = 0;
		last = __rdtsc();
	}
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	double start_us = now_us();
	unsigned long start = __rdtsc();
	usleep(20000);
	cycles_per_us = (double)(__rdtsc() - start) / (now_us() - start_us);
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	if (argc > 3)
		start_empty_handler();
	if (argc > 1 && strcmp(argv[1], "depth") != 0)
		watch_pauses(argv[1], count);
	else
		levels[0]((int)(count < 127 ? count : 127));
	return 0;
}
