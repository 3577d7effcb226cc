/* Uses the heap in the way that its first argument names. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <time.h>

#include "profd.h"
#include "tests/targets/heap/known.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SIZED_SITE(name, size) \
	SITE void *name(void) \
	{ \
		return keep(malloc(size)); \
	}
/* NOLINTEND(bugprone-macro-parentheses) */
SIZED_SITE(site_tiny, 16)
SIZED_SITE(site_middling, 300000)
SIZED_SITE(site_huge, 64 << 20)
SIZED_SITE(site_leak, 200)
SIZED_SITE(site_cache, 100000)
SIZED_SITE(site_churn, 50000)
SIZED_SITE(site_parent, 10)
SIZED_SITE(site_child, 20)

static void nap(long ms)
{
	nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL);
}

/* The tiny blocks come strictly between larger ones, which would starve them under any regular sampling. */
static void sizes(void)
{
	for (int round = 0; round < 2000; round++) {
		for (int i = 0; i < 8000; i++)
			free(site_tiny());
		void *block = site_middling();
		if (round % 2)
			free(block);
		if (round % 100 == 0)
			site_huge();
	}
}

/* Each is sampled, and together they are more than one ring holds. */
static void burst(void)
{
	pause_after("ready\n");
	for (int i = 0; i < 4000; i++)
		free(site_huge());
	say("done\n");
	pause();
}

static void *name_and_allocate(void *unused)
{
	pthread_setname_np(pthread_self(), "named");
	site_leak();
	pause();
	return unused;
}

/* They use too little CPU time to be noticed for that. */
static void named(void)
{
	pause_after("ready\n");
	for (int i = 0; i < 50; i++)
		pthread_create(&(pthread_t){0}, NULL, name_and_allocate, NULL);
	pause();
}

static void leak(void)
{
	static void *cache[200];
	for (unsigned round = 0; round < 30 * 20; round++) {
		site_leak();
		for (unsigned i = 0; i < 5; i++) {
			void **entry = &cache[(round * 5 + i) % 200];
			free(*entry);
			*entry = site_cache();
		}
		for (int i = 0; i < 20; i++)
			free(site_churn());
		nap(1);
		if (round % 30 == 0)
			profd_mark("round");
	}
}

static void marks(void)
{
	profd_label("route", "/a");
	pause_after("ready\n");
	void *first = site_cache();
	profd_mark("before");
	nap(20);
	profd_label("route", "/b");
	free(first);
	for (int i = 0; i < 7; i++)
		site_leak();
	profd_pause();
	site_churn();
	profd_resume();
	profd_mark("after");
	nap(20);
	site_leak();
	pause_after("done\n");
}

static void forks(void)
{
	for (int i = 0; i < 20; i++) {
		void *block = site_parent();
		int status = 0;
		if (fork() == 0) {
			free(block);
			free(realloc(site_child(), 100));
			_exit(0);
		}
		if (wait(&status) < 0 || status)
			abort();
	}
}

static void *open_plugin(const char *path, int flags)
{
	return keep(dlopen(path, flags));
}

static void call_plugin(void *plugin)
{
	((void (*)(void))keep(dlsym(plugin, "site_plugin")))();
}

static void late(const char *path, int flags)
{
	pause_after("ready\n");
	void *plugin = open_plugin(path, flags);
	if (flags & RTLD_DEEPBIND)
		call_plugin(plugin);
	pause_after("loaded\n");
	call_plugin(plugin);
	pause_after("done\n");
	dlclose(plugin);
	pause_after("closed\n");
}

static void *allocate_for_ever(void *unused)
{
	for (;; nap(1))
		for (int i = 0; i < 100; i++)
			free(realloc(site_churn(), 10));
	return unused;
}

static void reload(const char *path)
{
	pthread_t thread;
	pthread_create(&thread, NULL, allocate_for_ever, NULL);
	say("ready\n");
	for (unsigned i = 0;; i++) {
		void *plugin = open_plugin(path, i % 2 ? RTLD_NOW : RTLD_LAZY);
		call_plugin(plugin);
		if (i % 16 == 0)
			nap(5);
		dlclose(plugin);
	}
}

extern char entry_point[] __asm__("_start");

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	if (getauxval(AT_ENTRY) != (unsigned long)entry_point)
		abort();
	if (!strcmp(scene, "sizes"))
		sizes();
	else if (!strcmp(scene, "burst"))
		burst();
	else if (!strcmp(scene, "leak"))
		leak();
	else if (!strcmp(scene, "named"))
		named();
	else if (!strcmp(scene, "marks"))
		marks();
	else if (!strcmp(scene, "forks"))
		forks();
	else if (!strcmp(scene, "late"))
		late(argv[2], RTLD_LAZY);
	else if (!strcmp(scene, "deep"))
		late(argv[2], RTLD_LAZY | RTLD_DEEPBIND);
	else if (!strcmp(scene, "reload"))
		reload(argv[2]);
	else
		return 2;
	return 0;
}
