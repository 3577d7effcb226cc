/* Sets every signal back to its default, as daemons do at start: all the time, or once in each phase. */
#include "tests/targets/hazards/hazard.h"

static void reset_all(void)
{
	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, SIG_DFL);
}

static void reset_always(void)
{
	reset_all();
	burn();
}

static NOINLINE void after_reset(void)
{
	spin(1000);
}

static void reset_each_phase(void)
{
	static int done;
	if (done < hazard_phase)
		reset_all();
	done = hazard_phase;
	done ? after_reset() : burn();
}

static const struct variant variants[] = {
	{"always", NULL, reset_always},
	{"each-phase", NULL, reset_each_phase, .special = true},
};
HAZARD_MAIN(variants)
