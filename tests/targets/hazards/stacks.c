/* Runs on stacks with no room for a signal frame, or too deep to walk. */
#include <sys/auxv.h>
#include <sys/param.h>
#include <ucontext.h>

#include "tests/targets/hazards/hazard.h"

#define CANARY 0xa5

static ucontext_t scheduler, coroutine;
static char *small_stack;

static NOINLINE void coroutine_work(void)
{
	volatile char most_of_the_stack[3000];
	most_of_the_stack[0] = 1;
	burn();
	CHECK(most_of_the_stack[0] == 1);
}

static void map_coroutine_stack(void)
{
	small_stack = map_guarded(PAGE);
	memset(small_stack, CANARY, PAGE);
}

static void run_coroutine(void)
{
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = small_stack, .ss_size = PAGE};
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, coroutine_work, 0);
	CHECK(swapcontext(&scheduler, &coroutine) == 0);
	for (int i = 0; i < 512; i++)
		CHECK((uint8_t)small_stack[i] == CANARY);
}

static void map_stack_for_worker(void)
{
	map_coroutine_stack();
	start_worker(run_coroutine);
}

static void on_own_signal(int number, siginfo_t *info, void *context)
{
	char here;
	CHECK(&here > small_stack && &here < small_stack + 16 * PAGE);
	burn();
}

static void use_alternate_stack(size_t size)
{
	small_stack = map_guarded(16 * PAGE);
	CHECK(sigaltstack(&(stack_t){.ss_sp = small_stack, .ss_size = size}, NULL) == 0);
	catch_signal(SIGUSR1, on_own_signal, SA_ONSTACK);
}

static void use_stack_for_one_frame(void)
{
	use_alternate_stack(getauxval(AT_MINSIGSTKSZ) + 512);
}

/* The least that profd accepts as it is. */
static void use_stack_for_two_frames(void)
{
	use_alternate_stack(2 * MAX(getauxval(AT_MINSIGSTKSZ), 3584) + PAGE);
}

static void on_own_signal_anywhere(int number, siginfo_t *info, void *context)
{
	burn();
}

static void use_small_stack(void)
{
	use_stack_for_one_frame();
	catch_signal(SIGUSR1, on_own_signal_anywhere, SA_ONSTACK);
}

static void run_in_handler(void)
{
	CHECK(raise(SIGUSR1) == 0);
	spin(200);
}

static NOINLINE unsigned long descend(unsigned long depth)
{
	if (depth == 0) {
		spin(5000);
		return 0;
	}
	volatile unsigned long here = depth;
	return descend(depth - 1) + here;
}

static void run_deep(void)
{
	CHECK(descend(50000) == 50000UL * 50001 / 2);
}

static const struct variant variants[] = {
	{"coroutine", map_coroutine_stack, run_coroutine},
	{"coroutine-in-thread", map_stack_for_worker, doze},
	{"small-alternate-stack", use_small_stack, run_in_handler},
	{"own-alternate-stack", use_stack_for_two_frames, run_in_handler},
	{"deep", NULL, run_deep},
};
HAZARD_MAIN(variants)
