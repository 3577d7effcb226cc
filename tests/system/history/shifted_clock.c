/* Preloaded, it moves the real-time clock by as many seconds as the symbolic link $CLOCK_SHIFT spells. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
	int status = (int)syscall(SYS_clock_gettime, clock, time);
	const char *link = getenv("CLOCK_SHIFT");
	char seconds[32] = "";
	if (!status && clock == CLOCK_REALTIME && link && readlink(link, seconds, sizeof(seconds) - 1) > 0)
		time->tv_sec += strtol(seconds, NULL, 10);
	return status;
}
