/* Makes children in each way. A child burns in child_work, which its parent never runs. */
#include <spawn.h>

#include "tests/targets/hazards/hazard.h"

static int64_t child_us = 10000;
static volatile int handled;

static NOINLINE void child_work(void)
{
	while (now_us(CLOCK_THREAD_CPUTIME_ID) < child_us)
		spin(500);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	handled = 1;
}

static void by_fork(void)
{
	burn();
	pid_t child = fork();
	if (child == 0) {
		/* An alternate stack is inherited, so its memory must be too. */
		catch_signal(SIGUSR1, on_signal, SA_ONSTACK);
		CHECK(raise(SIGUSR1) == 0 && handled);
		child_work();
		_exit(0);
	}
	expect_clean_exit(child);
	spin(3000);
}

static void start_forking_thread(void)
{
	start_worker(by_fork);
}

static void by_vfork(void)
{
	burn();
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (child == 0) {
		child_work(); /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
	expect_clean_exit(child);
	spin(3000);
}

static void by_spawn(void)
{
	pid_t child;
	char *argv[] = {hazard_argv[0], "child", "again", NULL};
	CHECK(posix_spawn(&child, argv[0], NULL, NULL, argv, environ) == 0);
	expect_clean_exit(child);
	spin(3000);
}

static void be_spawned(void)
{
	child_work();
	_exit(0);
}

static int share_memory(void *unused)
{
	child_work();
	return 0;
}

/* Unlike vfork's, this child runs beside its parent, and long enough to be found. */
static void by_clone_vm(void)
{
	static char stack[64 << 10] __attribute__((aligned(16)));
	child_us = 60000;
	pid_t child = clone(share_memory, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
	spin(10000);
	expect_clean_exit(child);
}

static void once_a_phase(void (*round)(void), int children, int64_t each_us)
{
	static int done;
	if (done == hazard_phase) {
		doze();
		return;
	}
	done = hazard_phase;
	child_us = each_us;
	for (int i = 0; i < children; i++)
		round();
}

static void child_of_200_ms(void)
{
	once_a_phase(by_fork, 1, 200000 * hazard_slowness());
}

static void long_vfork(void)
{
	once_a_phase(by_vfork, 1, 400000);
}

static void bare_fork(void)
{
	pid_t child = fork();
	if (child == 0)
		be_spawned();
	expect_clean_exit(child);
}

static void brief_children(void)
{
	once_a_phase(bare_fork, 300, 1500);
}

static const struct variant variants[] = {
	{"fork", NULL, by_fork},
	{"fork-in-thread", start_forking_thread, doze},
	{"vfork", NULL, by_vfork},
	{"posix_spawn", NULL, by_spawn},
	{"clone-vm", NULL, by_clone_vm},
	{"child", be_spawned, .special = true},
	{"200-ms", NULL, child_of_200_ms, .special = true},
	{"long-vfork", NULL, long_vfork, .special = true},
	{"brief", NULL, brief_children, .special = true},
};
HAZARD_MAIN(variants)
