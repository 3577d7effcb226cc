/* A worker that blocks every signal. None may surface where it looks for its own, and its own stay blocked. */
#include <poll.h>
#include <sys/signalfd.h>

#include "tests/targets/hazards/hazard.h"

static sigset_t all;
static int signal_fd;

static void block_all(void)
{
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void start_blocked(void (*round)(void))
{
	block_all();
	start_worker(round);
	pthread_sigmask(SIG_UNBLOCK, &all, NULL);
}

static NOINLINE void masked_work(void)
{
	sigset_t mask;
	spin(1000);
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	int open = 0;
	for (int number = 1; number <= SIGRTMAX; number++)
		open += sigismember(&all, number) && !sigismember(&mask, number);
	CHECK(open <= 3); /* SIGKILL, SIGSTOP and the profiler's. */
}

static void work_then_ppoll(void)
{
	sigset_t none = {0};
	masked_work();
	CHECK(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 100000}, &none) == 0);
}

static void work_then_read_signalfd(void)
{
	struct signalfd_siginfo record;
	masked_work();
	CHECK(read(signal_fd, &record, sizeof(record)) == -1 && errno == EAGAIN);
}

static void block_in_phase_1(void)
{
	static bool blocked;
	if (hazard_phase > 0 && !blocked) {
		block_all();
		blocked = true;
	}
	blocked ? masked_work() : burn();
}

static void start_plain(void)
{
	start_blocked(masked_work);
}

static void start_ppoll(void)
{
	start_blocked(work_then_ppoll);
}

static void start_signalfd(void)
{
	sigfillset(&all);
	signal_fd = signalfd(-1, &all, SFD_NONBLOCK);
	start_blocked(work_then_read_signalfd);
}

static void start_late(void)
{
	start_worker(block_in_phase_1);
}

static void on_urgent(int number, siginfo_t *info, void *context)
{
}

static void reset_then_take_signal(void)
{
	static int phase;
	if (phase < hazard_phase && ++phase == 1)
		signal(SIGURG, SIG_DFL);
	else if (phase == 2)
		catch_signal(SIGURG, on_urgent, 0);
	usleep(5000);
}

static const struct variant variants[] = {
	{"worker", start_plain, doze},
	{"ppoll", start_ppoll, doze},
	{"ppoll-alone", block_all, work_then_ppoll},
	{"signalfd", start_signalfd, doze, .special = true},
	{"late", start_late, doze, .special = true},
	{"fickle", start_plain, reset_then_take_signal, .special = true},
};
HAZARD_MAIN(variants)
