/* On SIGUSR1, serves a fixed number of requests of four steps each. Its argument multiplies the cost of encode(). */
#include <profd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define REQUESTS 28

static double cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* By the CPU clock, so that a step costs the same on a busy machine. */
#define STEP(name) \
	static __attribute__((noipa)) void name(double ms) \
	{ \
		for (double end = cpu_ms() + ms; cpu_ms() < end;) \
			for (int i = 0; i < 300000; i++) \
				__asm__ volatile(""); \
	}
STEP(parse)
STEP(query)
STEP(encode)
STEP(reply)

int main(int argc, char **argv)
{
	sigset_t start;
	sigemptyset(&start);
	sigaddset(&start, SIGUSR1);
	sigprocmask(SIG_BLOCK, &start, NULL);
	puts("ready");
	fflush(stdout);
	sigwait(&start, &(int){0});
	for (int i = 0; i < REQUESTS; i++) {
		parse(9);
		query(19);
		encode(29 * (argc > 1 ? atoi(argv[1]) : 1));
		reply(7);
		profd_count("requests", 1);
	}
	puts("served");
	fflush(stdout);
	for (;;)
		pause();
}
