/* Works half of the time, around each of the kernel's ticks, for two seconds. Then prints its user time. */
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

int main(void)
{
	struct timespec tick;
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	for (long long was = now_ns(CLOCK_MONOTONIC_COARSE); now_ns(CLOCK_MONOTONIC_COARSE) == was;)
		;
	long long start = now_ns(CLOCK_MONOTONIC) + tick.tv_nsec * 3 / 4;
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
