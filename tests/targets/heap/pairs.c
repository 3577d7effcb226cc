/* For each line on stdin, prints the nanoseconds of CPU time that a malloc and its free take, in each of N threads. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "tests/targets/heap/known.h"

#define MAX_THREADS 64
#define HELD 256

static long pairs;

static void *run(void *result)
{
	void *held[HELD] = {0};
	struct timespec start, end;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	for (long i = 0; i < pairs; i++) {
		free(held[i % HELD]);
		held[i % HELD] = keep(malloc(16 + (i * 7 & 112)));
	}
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
	for (int i = 0; i < HELD; i++)
		free(held[i]);
	*(double *)result =
		((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) / (double)pairs;
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	if (count < 1 || count > MAX_THREADS)
		return 2;
	pairs = strtol(argv[2], NULL, 10);
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		pthread_t threads[MAX_THREADS];
		double results[MAX_THREADS], sum = 0;
		for (int i = 0; i < count; i++)
			pthread_create(&threads[i], NULL, run, &results[i]);
		for (int i = 0; i < count; i++) {
			pthread_join(threads[i], NULL);
			sum += results[i];
		}
		printf("took %.3f\n", sum / (double)count);
		fflush(stdout);
	}
	return 0;
}
