/* A small service for the web page's test. Usage: shop PARSE-ROUNDS. While the file "spike" exists, it also compresses.
 */
#include <profd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noipa))

/* A macro, since an inlined function would be the leaf. */
#define BURN(rounds) \
	for (volatile int i = 0; i < (rounds)*300000; i++) { \
	}

FUNCTION void parse_number(int rounds)
{
	BURN(rounds);
}

FUNCTION void render(void)
{
	BURN(2);
}

FUNCTION void handle(int rounds)
{
	parse_number(rounds);
	render();
}

FUNCTION void compress(void)
{
	BURN(10);
}

FUNCTION void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (;; usleep(10000)) {
		profd_task_begin("rotate logs");
		while (!access("spike", F_OK))
			compress();
		profd_task_end();
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t worker;
	if (argc != 2 || pthread_create(&worker, NULL, work, NULL))
		return 2;
	profd_label("route", "/cart");
	puts("ready");
	fflush(stdout);
	for (int rounds = (int)strtol(argv[1], NULL, 10);; usleep(2000))
		handle(rounds);
}
