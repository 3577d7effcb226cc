/*
 * pairs THREADS PAIRS FRAMES BYTES
 * For each line on stdin, prints the nanoseconds of CPU time that a malloc and its free take in each thread, under that
 * many frames. Blocks are of eight sizes, up to BYTES.
 */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "tests/targets/heap/known.h"

#define MAX_THREADS 64
#define HELD 256

static long pairs, frames, size_step;
static pthread_barrier_t turn;

static __attribute__((noinline)) double time_pairs(void **held)
{
	struct timespec start, end;
	long count = pairs, step = size_step;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	for (long i = 0; i < count; i++) {
		free(held[i % HELD]);
		held[i % HELD] = keep(malloc(step * (1 + (i * 7 >> 4 & 7))));
	}
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
	return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) / (double)count;
}

static __attribute__((noinline)) double descend(long left, void **held)
{
	volatile double result = left > 0 ? descend(left - 1, held) : time_pairs(held);
	return result;
}

static void *run(void *result)
{
	/* The thread's root has two, and then there are this function, the last descend and time_pairs. */
	for (void *held[HELD] = {0};;) {
		pthread_barrier_wait(&turn);
		*(double *)result = descend(frames - 5, held);
		pthread_barrier_wait(&turn);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 5 ? strtol(argv[1], NULL, 10) : 0;
	if (count < 1 || count > MAX_THREADS)
		return 2;
	pairs = strtol(argv[2], NULL, 10);
	frames = strtol(argv[3], NULL, 10);
	size_step = strtol(argv[4], NULL, 10) / 8;
	static double results[MAX_THREADS];
	pthread_barrier_init(&turn, NULL, count + 1);
	for (int i = 0; i < count; i++)
		pthread_create(&(pthread_t){0}, NULL, run, &results[i]);
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		pthread_barrier_wait(&turn);
		pthread_barrier_wait(&turn);
		double sum = 0;
		for (int i = 0; i < count; i++)
			sum += results[i];
		printf("took %.3f\n", sum / (double)count);
		fflush(stdout);
	}
	return 0;
}
