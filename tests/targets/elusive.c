/*
 * Spends its time where samples cannot name it, until it is killed or exits.
 *
 *   elusive threads      in threads that last a tenth of a millisecond
 *   elusive generated    in code that it has copied to anonymous memory
 *   elusive pauses       in work(), and from SIGUSR1 on inside profd_pause()
 *   elusive exits        in the kernel, which has much memory to free when it exits at once
 */
#include <fcntl.h>
#include <profd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile sig_atomic_t asked;

static void on_signal(int number)
{
	asked = number;
}

/* It refers to nothing outside itself, so a copy runs as well. */
__attribute__((noipa, no_stack_protector, section("movable"))) static void work(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		;
}
extern const char movable_start[] __asm__("__start_movable"), movable_end[] __asm__("__stop_movable");

static void *work_briefly(void *unused)
{
	work(100000);
	return unused;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	size_t size = movable_end - movable_start;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED)
		return 1;
	memcpy(copy, movable_start, size);
	__builtin___clear_cache(copy, copy + size);
	/* Not in mappings: those are freed by whoever happens to be reading this process's maps when it exits. */
	if (!strcmp(mode, "exits")) {
		int fd = memfd_create("elusive", 0);
		for (off_t offset = 0; offset < 1 << 30; offset += 1 << 20)
			if (fallocate(fd, 0, offset, 1 << 20))
				return 1;
		return 0;
	}
	signal(SIGUSR1, on_signal);
	dprintf(STDOUT_FILENO, "ready\n");
	for (;; usleep(5000)) {
		if (asked)
			profd_pause();
		asked = 0;
		if (!strcmp(mode, "generated"))
			((void (*)(long))copy)(3000000);
		else if (!strcmp(mode, "pauses"))
			work(3000000);
		for (int i = 0; i < 10 && !strcmp(mode, "threads"); i++) {
			pthread_t thread;
			if (pthread_create(&thread, NULL, work_briefly, NULL) || pthread_join(thread, NULL))
				return 1;
		}
	}
}
