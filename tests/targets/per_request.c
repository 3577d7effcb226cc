/*
 * A server that starts a thread or a process for each request: per_request thread|fork|unwaited MS COUNT [wait].
 * Each request spends a quarter of its CPU time in parse() and the rest in render(). With "wait" it serves a round of
 * requests at each SIGUSR1, and otherwise one at once. For each round it prints the CPU time that the kernel charged,
 * and how much of that went on the exits of threads, which is what no thread's own clock had shown.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int64_t request_ns;
static int64_t served_ns; /* By the clocks of the threads that have ended. */

static int64_t thread_cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline __attribute__((always_inline)) void burn(int64_t cpu_ns)
{
	for (int64_t end_ns = thread_cpu_ns() + cpu_ns; thread_cpu_ns() < end_ns;)
		for (volatile int i = 0; i < 20000; i++) {
		}
}

static __attribute__((noipa)) void parse(void)
{
	burn(request_ns / 4);
}

static __attribute__((noipa)) void render(void)
{
	burn(request_ns / 4 * 3);
}

static __attribute__((noipa)) void *serve(void *unused)
{
	parse();
	render();
	served_ns += thread_cpu_ns();
	return unused;
}

static void serve_one(const char *mode)
{
	if (!strcmp(mode, "thread")) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL))
			abort();
		return;
	}
	if (!fork()) {
		serve(NULL);
		_exit(0);
	}
	/* With SIGCHLD ignored this still blocks until the child has ended, but its time is charged to nobody. */
	wait(NULL);
}

static int64_t charged_ns(void)
{
	int64_t total_us = 0;
	for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
		struct rusage usage;
		getrusage(who, &usage);
		total_us += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
			    usage.ru_stime.tv_usec;
	}
	return total_us * 1000;
}

int main(int argc, char **argv)
{
	request_ns = strtol(argv[2], NULL, 10) * 1000000;
	if (!strcmp(argv[1], "unwaited"))
		signal(SIGCHLD, SIG_IGN);
	sigset_t go;
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	for (;;) {
		while (argc > 4 && sigwaitinfo(&go, NULL) < 0) {
		}
		int64_t before_ns = argc > 4 ? charged_ns() : 0;
		served_ns = argc > 4 ? -thread_cpu_ns() : 0;
		for (long i = strtol(argv[3], NULL, 10); i > 0; i--)
			serve_one(argv[1]);
		int64_t own_ns = served_ns + thread_cpu_ns(), round_ns = charged_ns() - before_ns;
		printf("charged %ld exits %ld\n", round_ns, strcmp(argv[1], "thread") ? 0 : round_ns - own_ns);
		if (argc <= 4)
			return 0;
	}
}
