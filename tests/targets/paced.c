/* Works for half of every kernel tick, in step with it, for two seconds. Then prints its user time. */
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static long long now_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
	struct timespec tick;
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	for (long long was = now_ns(CLOCK_MONOTONIC_COARSE); now_ns(CLOCK_MONOTONIC_COARSE) == was;)
		;
	/* With an argument it works around each tick, and else between them. */
	long long start = now_ns(CLOCK_MONOTONIC) + tick.tv_nsec * (argc > 1 && argv[1] ? 3 : 1) / 4;
	for (long long at = start; at < start + 2000000000; at += tick.tv_nsec) {
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){at / 1000000000, at % 1000000000},
				NULL);
		while (now_ns(CLOCK_MONOTONIC) < at + tick.tv_nsec / 2)
			;
	}
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld.%06ld\n", usage.ru_utime.tv_sec, usage.ru_utime.tv_usec);
	return 0;
}
