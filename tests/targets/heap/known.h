/* What the programs with known allocations share. They avoid stdio, which allocates. */
#pragma once

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noclone)) static

/* Keeps the compiler from leaving an allocation out. */
static inline void *keep(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
	if (!block)
		abort();
	return block;
}

static inline void say(const char *line)
{
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		abort();
}

/* Says so, and waits for SIGUSR1. */
static inline void pause_after(const char *line)
{
	sigset_t set;
	int number;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	say(line);
	sigwait(&set, &number);
}
