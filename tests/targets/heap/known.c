/* Allocates known amounts through each of C's functions; tests/system/heap/known.txt has the sums. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>

#include "tests/targets/heap/known.h"

#define WORKERS 4
#define HANDED 3000

/* As libcurl and libxml2 keep them. */
static void *(*volatile saved_malloc)(size_t) = malloc;
static void (*volatile saved_free)(void *) = free;
static void *handed[WORKERS][HANDED];

SITE void site_first(void)
{
	keep(malloc(11));
}

SITE void site_malloc(void)
{
	for (int i = 0; i < 20000; i++) {
		void *block = keep(malloc(24));
		if (i % 100)
			free(block);
	}
}

SITE void site_calloc(void)
{
	for (int i = 0; i < 100; i++)
		keep(calloc(7, 9));
}

SITE void site_realloc(void)
{
	void *block = NULL;
	for (size_t size = 1000; size <= 200000; size += 1000)
		block = keep(realloc(block, size));
	volatile size_t too_much = PTRDIFF_MAX;
	if (realloc(block, too_much) || malloc(too_much) || calloc(too_much, 4))
		abort();
}

SITE void site_reallocarray(void)
{
	keep(reallocarray(keep(reallocarray(NULL, 10, 10)), 10, 30));
}

SITE void site_aligned(void)
{
	void *block;
	if (posix_memalign(&block, 64, 100) || posix_memalign(&block, 3, 100) != EINVAL)
		abort();
	keep(block);
	free(keep(aligned_alloc(128, 256)));
	keep(memalign(32, 40));
	keep(valloc(5000));
}

SITE void site_strdup(const char *text)
{
	for (int i = 0; i < 10; i++)
		keep(strdup(text));
}

SITE void site_saved(void)
{
	saved_free(keep(saved_malloc(77)));
	keep(saved_malloc(33));
}

SITE void site_large(void)
{
	free(keep(malloc(64 << 20)));
}

SITE void site_thread(void **blocks)
{
	for (int i = 0; i < HANDED; i++)
		blocks[i] = keep(realloc(keep(malloc(16)), 48));
}

static void *work(void *blocks)
{
	site_thread(blocks);
	return NULL;
}

/* Each worker's blocks, but for the first, are freed by the main thread while the others still allocate. */
static void hand_over(void)
{
	pthread_t threads[WORKERS];
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&threads[i], NULL, work, handed[i]);
	for (int i = 0; i < WORKERS; i++) {
		pthread_join(threads[i], NULL);
		for (int j = 1; j < HANDED; j++)
			free(handed[i][j]);
	}
}

/* With an argument, it waits before and after. */
int main(int argc, char **argv)
{
	void *earlier = argc > 1 ? keep(malloc(1)) : NULL;
	if (argc > 1)
		pause_after("ready\n");
	site_first();
	free(earlier);
	site_malloc();
	site_calloc();
	site_realloc();
	site_reallocarray();
	site_aligned();
	site_strdup(argv[argc] ?: "fourteen bytes");
	site_saved();
	site_large();
	hand_over();
	if (argc > 1)
		pause_after("done\n");
	free(keep(malloc(1)));
	return 0;
}
