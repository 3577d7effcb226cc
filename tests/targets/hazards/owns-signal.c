/*
 * Uses SIGURG itself: it must get each one that it sends, and no other. The late variants take it in phase 1, where a
 * profiler's ticks are a documented risk, and are strict from phase 2.
 */
#include <sys/signalfd.h>

#include "tests/targets/hazards/hazard.h"

static sigset_t urgent;
static int signal_fd = -1;
static volatile int own, foreign;
static bool taken;

static void count(int code)
{
	if (code == SI_TKILL)
		own++;
	else
		foreign++;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	count(info->si_code);
}

static void take_by_handler(void)
{
	catch_signal(SIGURG, on_signal, 0);
}

static void take_by_blocking(void)
{
	sigaddset(&urgent, SIGURG);
	sigprocmask(SIG_BLOCK, &urgent, NULL);
}

static void take_by_signalfd(void)
{
	take_by_blocking();
	signal_fd = signalfd(-1, &urgent, SFD_NONBLOCK);
}

static void take_nearly_all(void)
{
	take_by_handler();
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		if (number != SIGRTMIN + 16)
			catch_signal(number, on_signal, 0);
}

static void take_all(void)
{
	take_nearly_all();
	catch_signal(SIGRTMIN + 16, on_signal, 0);
}

static void collect(void)
{
	struct signalfd_siginfo record;
	siginfo_t info;
	if (signal_fd >= 0)
		while (read(signal_fd, &record, sizeof(record)) > 0)
			count(record.ssi_code);
	else /* The C library's wrapper would hide SI_TKILL. */
		while (syscall(SYS_rt_sigtimedwait, &urgent, &info, &(struct timespec){0}, _NSIG / 8) > 0)
			count(info.si_code);
}

static void exchange(void)
{
	own = 0;
	burn();
	collect();
	raise(SIGURG);
	collect();
}

static void use_strictly(void)
{
	exchange();
	CHECK(foreign == 0);
	CHECK(own == 1);
}

static void use_late(void (*take)(void))
{
	if (hazard_phase == 0) {
		burn();
	} else if (!taken) {
		take();
		taken = true;
	} else if (hazard_phase == 1) {
		exchange();
		if (foreign || own != 1)
			hazard_window("a tick on a signal that was just taken over");
		foreign = 0;
	} else {
		use_strictly();
	}
}

static void late_handler(void)
{
	use_late(take_by_handler);
}

static void late_signalfd(void)
{
	use_late(take_by_signalfd);
}

static void late_sigwait(void)
{
	use_late(take_by_blocking);
}

static const struct variant variants[] = {
	{"handler", take_by_handler, use_strictly},
	{"signalfd", take_by_signalfd, use_strictly},
	{"sigwait", take_by_blocking, use_strictly},
	{"nearly-all", take_nearly_all, use_strictly},
	{"all", take_all, use_strictly, .special = true},
	{"late-handler", NULL, late_handler, .special = true},
	{"late-signalfd", NULL, late_signalfd, .special = true},
	{"late-sigwait", NULL, late_sigwait, .special = true},
};
HAZARD_MAIN(variants)
