/*
 * interrupted returns | forks | allocates | jumps
 * Allocates under a hail of signals whose handler does that: forks and returns in the child too, allocates as well, or
 * leaves by longjmp. It runs from SIGUSR1 to SIGUSR2, and then says how many blocks site_hailed has made.
 */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/targets/heap/known.h"

#define RSEQ_SIGNATURE 0x53053053
#define ENOUGH 300
#define MAX_GAP_US 60

static char deed;
static volatile sig_atomic_t is_child, must_stop, deeds;
static sigjmp_buf again;

SITE void *site_hailed(void)
{
	return keep(realloc(keep(malloc(24)), 1000));
}

SITE void *site_in_handler(void)
{
	return keep(malloc(2000));
}

/* Each is asked for after the last, so that the program gets on however slow the machine is. */
static void ask_for_signal(void)
{
	static unsigned turn;
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5 + turn++ * 7 % MAX_GAP_US}, NULL);
}

/* Then the thread is not inside the allocator, whose state a jump or another call could damage. */
static int was_in_section(const ucontext_t *context)
{
	const char *pc = (const char *)context->uc_mcontext.gregs[REG_RIP];
	uint32_t before = 0;
	if ((uintptr_t)pc % 4096 >= sizeof(before))
		memcpy(&before, pc - sizeof(before), sizeof(before));
	return before == RSEQ_SIGNATURE;
}

static void fork_and_wait(void)
{
	int status = 0;
	pid_t child = fork();
	is_child |= !child;
	if (child && (waitpid(child, &status, 0) != child || status)) {
		say("a child has crashed\n");
		abort();
	}
}

static void on_alarm(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)info;
	int acts = deed == 'r' || deed == 'f' || was_in_section(context);
	if (acts && !is_child && ++deeds == ENOUGH)
		say("enough\n");
	if (deed == 'f')
		fork_and_wait();
	if (acts && deed == 'a')
		free(site_in_handler());
	if (acts && deed == 'j')
		siglongjmp(again, 1);
}

static void on_stop(int number)
{
	must_stop = number;
}

static int timer_has_fired(void)
{
	struct itimerval left;
	return !getitimer(ITIMER_REAL, &left) && !timerisset(&left.it_value);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	const unsigned *rseq_size = dlsym(RTLD_DEFAULT, "__rseq_size");
	if (!rseq_size || !*rseq_size)
		say("no rseq\n");
	deed = *argv[1];
	pause_after("ready\n");
	sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO}, NULL);
	signal(SIGUSR2, on_stop);
	static long made;
	sigsetjmp(again, 1);
	while (!must_stop) {
		if (timer_has_fired())
			ask_for_signal();
		for (int i = 0; i < 100; i++, made++)
			free(site_hailed());
		if (is_child)
			_exit(0);
	}
	signal(SIGALRM, SIG_IGN);
	if (!is_child)
		printf("made %ld\n", made);
	return 0;
}
