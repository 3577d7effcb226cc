/*
 * Never sets an alternate stack, and installs SA_ONSTACK handlers in phase 1, which run on any stack that profd has
 * added. In phase 2 no thread may have one. It asks the kernel directly, so that profd cannot tell that it looks.
 */
#include <sys/time.h>
#include <ucontext.h>

#include "tests/targets/hazards/hazard.h"

static ucontext_t tasks[2];
static volatile int running_task;
static volatile unsigned long other_task_rounds;

static void burn_and_check(void)
{
	burn();
	stack_t found;
	CHECK(hazard_phase < 2 || (syscall(SYS_sigaltstack, NULL, &found) == 0 && found.ss_flags == SS_DISABLE));
}

static void work_then_sleep(void)
{
	static __thread int rounds;
	if (hazard_phase != 1 || rounds++ % 16 == 0)
		burn_and_check();
	else
		CHECK(usleep(20000) == 0);
}

static void start_workers(void)
{
	start_worker(burn_and_check);
	start_worker(work_then_sleep);
}

static void use_much_stack(int number, siginfo_t *info, void *context)
{
	volatile char block[4 << 20];
	for (size_t i = sizeof(block); i > 0; i -= PAGE)
		block[i - 1] = 1;
}

/* It pauses before the detach, since a thread that is in a handler at that moment keeps the stack. */
static void raise_large(void)
{
	static int raised;
	if (hazard_phase == 2 || (hazard_phase == 1 && raised++ < 8)) {
		catch_signal(SIGUSR1, use_much_stack, SA_ONSTACK);
		CHECK(raise(SIGUSR1) == 0);
	}
	burn_and_check();
}

static void preempt(int number, siginfo_t *info, void *context)
{
	int old = running_task;
	running_task = !old;
	CHECK(swapcontext(&tasks[old], &tasks[!old]) == 0);
}

static void other_task(void)
{
	for (;; other_task_rounds++)
		burn();
}

static void start_switching(void)
{
	CHECK(getcontext(&tasks[1]) == 0);
	tasks[1].uc_stack = (stack_t){.ss_sp = map_guarded(1 << 20), .ss_size = 1 << 20};
	makecontext(&tasks[1], other_task, 0);
	catch_signal(SIGALRM, preempt, SA_ONSTACK | SA_RESTART);
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL) == 0);
}

/* A signal frame that was saved while the stack was there can bring it back, so this does not look. */
static void switch_tasks(void)
{
	if (hazard_phase && !tasks[1].uc_stack.ss_sp)
		start_switching();
	for (unsigned long before = other_task_rounds; hazard_phase && other_task_rounds == before;)
		burn();
	burn();
}

static stack_t saved;

static void look_for_saved_stack(void)
{
	burn();
	stack_t found;
	CHECK(syscall(SYS_sigaltstack, NULL, &found) == 0 && found.ss_sp != saved.ss_sp);
}

/* It reads its setting in phase 1. In phase 2 it puts that back, and starts a thread that must not get it too. */
static void save_and_put_back(void)
{
	if (hazard_phase == 1 && !saved.ss_sp)
		CHECK(syscall(SYS_sigaltstack, NULL, &saved) == 0 && saved.ss_sp);
	if (hazard_phase == 2 && !hazard_worker_count) {
		CHECK(syscall(SYS_sigaltstack, &saved, NULL) == 0);
		start_worker(look_for_saved_stack);
	}
	burn();
}

static const struct variant variants[] = {
	{"threads", start_workers, burn_and_check},
	{"large-handler", NULL, raise_large},
	{"switching-handler", NULL, switch_tasks},
	{"switching-from-the-start", start_switching, burn, .special = true},
	{"puts-back", NULL, save_and_put_back, .special = true},
};
HAZARD_MAIN(variants)
