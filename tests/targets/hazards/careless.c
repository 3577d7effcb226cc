/*
 * A profiler that makes the classic mistakes from inside, to show that the targets notice. Preload it, with the
 * mistake in $CARELESS. x86-64.
 */
#include <sys/socket.h>
#include <ucontext.h>

#include "tests/targets/hazards/hazard.h"

static const char *mistake;
static int channel[2];

static bool makes(const char *name)
{
	return strcmp(mistake, name) == 0;
}

static void on_tick(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	timer_t timer;
	if (makes("errno"))
		errno = EBADF;
	else if (makes("general"))
		registers[REG_R11] = 0;
	else if (makes("vectors"))
		((ucontext_t *)context)->uc_mcontext.fpregs->_xmm[7].element[0] ^= 1;
	else if (makes("flags"))
		registers[REG_EFL] ^= 1;
	else if (makes("red-zone"))
		((volatile greg_t *)registers[REG_RSP])[-16] = 0;
	else if (makes("malloc"))
		free(memset(*(void *volatile *)&(void *){malloc(5000)}, 0, 1));
	else if (makes("walk"))
		(void)*(volatile greg_t *)registers[REG_RBP];
	else if (makes("send"))
		send(channel[0], "sample", 6, MSG_DONTWAIT | MSG_NOSIGNAL);
	else if (makes("stdin"))
		dup(channel[0]);
	else if (makes("timers"))
		timer_create(CLOCK_MONOTONIC, NULL, &timer);
	else if (makes("map"))
		(void)!mmap(NULL, 4 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

__attribute__((constructor)) static void start(void)
{
	mistake = getenv("CARELESS");
	CHECK(mistake && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel) == 0);
	int number = makes("sigurg") ? SIGURG : SIGPROF;
	catch_signal(number, on_tick, SA_RESTART);
	struct itimerspec often = {.it_interval.tv_nsec = 1000000, .it_value.tv_nsec = 20000000};
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
	timer_t timer;
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &often, NULL) == 0);
}
