/*
 * Spends 60, 30 and 10% of its CPU time in three functions. It waits for a line on stdin, works for SECONDS of its own
 * time in the main thread or in each of THREADS new ones, prints the CPU seconds that took, and waits for the end of
 * input. Usage: spin SECONDS [THREADS]
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MAX_THREADS 64

static double seconds;
static int threads;

static double now(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#define BURNER(name, rounds) \
	static __attribute__((noinline)) void name(void) \
	{ \
		unsigned long value = 1; \
		for (long i = 0; i < (rounds); i++) \
			__asm__ volatile("imul %0, %0" : "+r"(value)); \
	}
BURNER(sixty, 6 * 23456L)
BURNER(thirty, 3 * 23456L)
BURNER(ten, 23456L)

static __attribute__((noinline)) void *work(void *unused)
{
	clockid_t clock = threads ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
	for (double end = now(clock) + seconds; now(clock) < end;) {
		sixty();
		thirty();
		ten();
	}
	return unused;
}

int main(int argc, char **argv)
{
	seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	threads = argc > 2 ? (int)strtol(argv[2], NULL, 10) % (MAX_THREADS + 1) : 0;
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	getchar();
	double before = now(CLOCK_PROCESS_CPUTIME_ID);
	pthread_t ids[MAX_THREADS];
	for (int i = 0; i < threads; i++)
		pthread_create(&ids[i], NULL, work, NULL);
	for (int i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
	if (!threads)
		work(NULL);
	printf("used %f\n", now(CLOCK_PROCESS_CPUTIME_ID) - before);
	while (getchar() != EOF)
		;
	return 0;
}
