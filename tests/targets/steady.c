/*
 * A stand-in for a service: it spends about a fifth of its time in steady_work(), until it is killed.
 *
 *   steady               just that
 *   steady undumpable    after prctl(PR_SET_DUMPABLE, 0)
 *   steady fork          on SIGUSR1 it forks, prints the child's pid, and both go on
 *   steady exec CMD...   on SIGUSR1 it becomes CMD
 *   steady for MS        it exits after that much CPU time in steady_work()
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define ROUND_MS 5

static volatile sig_atomic_t asked;
static volatile long sink;

static void on_signal(int number)
{
	asked = number;
}

__attribute__((noinline)) static void steady_work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 1000 * ROUND_MS; clock() < end;)
		for (int i = 0; i < 100000; i++)
			sink += i;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	signal(SIGUSR1, on_signal);
	if (!strcmp(mode, "undumpable"))
		prctl(PR_SET_DUMPABLE, 0);
	dprintf(STDOUT_FILENO, "ready\n");
	long rounds = strcmp(mode, "for") ? -1 : strtol(argv[2], NULL, 10) / ROUND_MS;
	while (rounds--) {
		steady_work();
		usleep(19000);
		if (asked && !strcmp(mode, "exec"))
			return execv(argv[2], argv + 2);
		if (asked && fork() == 0)
			dprintf(STDOUT_FILENO, "child %d\n", getpid());
		asked = 0;
	}
	return 0;
}
