/* For each line of input, prints the nanoseconds that a scope, a task, a label and a count take. */
#include <profd.h>
#include <stdio.h>
#include <time.h>

#define ROUNDS 3000000

static double now_ns(void)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

#define CASE(name, body) \
	static __attribute__((noinline)) void name(void) \
	{ \
		body; /* NOLINT(bugprone-macro-parentheses) */ \
		__asm__ volatile("" : : : "memory"); \
	}
CASE(nothing, )
CASE(scope, PROFD_SCOPE("scope"))
CASE(task, profd_task_begin("task"); profd_task_end())
CASE(label, profd_label("route", "/index"))
CASE(count, profd_count("requests", 1))

static double time_of(void (*run)(void))
{
	double start = now_ns();
	for (int i = 0; i < ROUNDS; i++)
		run();
	return (now_ns() - start) / ROUNDS;
}

int main(void)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	scope();
	puts("ready");
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		double base = time_of(nothing);
		printf("%f %f ", time_of(scope) - base, time_of(task) - base);
		printf("%f %f\n", time_of(label) - base, time_of(count) - base);
		profd_label("route", NULL);
	}
	return 0;
}
