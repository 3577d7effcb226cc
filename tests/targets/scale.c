/*
 * scale THREADS FRAMES LIBRARY...
 * Uses about two thirds of a CPU however many threads share the work. They take turns in the libraries' burn(), under
 * that many frames. Built with -DLIBRARY, this is such a library.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef LIBRARY
void burn(void);
void burn(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}
#else
#define MAX_THREADS 4096
#define MAX_LIBRARIES 2000

static sem_t turns[MAX_THREADS];
static void (*burners[MAX_LIBRARIES])(void);
static long threads, frames, libraries;
static unsigned seed = 1;

static __attribute__((noinline)) void descend(long left)
{
	left > 0 ? descend(left - 1) : burners[rand_r(&seed) % libraries]();
	__asm__ volatile("");
}

static void *take_turns(void *argument)
{
	for (sem_t *mine = argument;;) {
		while (sem_wait(mine))
			;
		descend(frames - 5);
		usleep(500);
		sem_post(&turns[(mine - turns + 1) % threads]);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	libraries = argc - 3;
	threads = libraries > 0 ? strtol(argv[1], NULL, 10) : 0;
	if (threads < 1 || threads > MAX_THREADS || libraries > MAX_LIBRARIES)
		return 2;
	frames = strtol(argv[2], NULL, 10);
	for (long i = 0; i < libraries; i++)
		if (!(burners[i] = dlsym(dlopen(argv[i + 3], RTLD_NOW), "burn")))
			return 1;
	for (long i = 0; i < threads; i++) {
		sem_init(&turns[i], 0, 0);
		pthread_create(&(pthread_t){0}, NULL, take_turns, &turns[i]);
	}
	sem_post(&turns[0]);
	puts("ready");
	fflush(stdout);
	for (;;)
		pause();
}
#endif
