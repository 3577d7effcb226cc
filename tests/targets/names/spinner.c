/* A hidden function right behind an exported one, spinning in an inlined call. Tests rename them with -D. */
#include <stdio.h>

static volatile long sum;

void exported(long turns)
{
	for (long i = 0; i < turns; i++)
		sum += i;
}

static inline __attribute__((always_inline)) void step(long i)
{
	sum = sum * 31 + i / (sum | 1); /* The hot line. */
}

__attribute__((noinline)) static void hidden(void)
{
	puts("ready");
	fflush(stdout);
	for (long i = 0;; i++)
		step(i); /* The call of it. */
}

int main(void)
{
	hidden();
	return 0;
}
