/* Divides a thread's elapsed time by the scheduler's own counts. */
#include "daemon/wait/ledger.h"

#include <glib.h>

#include "common/clock.h"

/* Time off the CPU that is kept for the next wait to be seen, in looks and at least. */
#define PATIENCE_LOOKS 10
#define MIN_PATIENCE_NS (50 * NS_PER_MS)
/* Between looks up to this far apart, the books may be out by a few of them. */
#define MAX_SHORT_INTERVAL_NS (50 * NS_PER_MS)
#define SLACK_LOOKS 2
#define LOOKS_TO_BALANCE 8

/*
 * Giving a wait all the time not yet booked would favour those that follow waits too short to be seen. So it gets one
 * interval, as a sample would, and the difference from the kernel's counts is made up gradually.
 */
static int64_t share_of_sample(int64_t unbooked_ns, int64_t interval_ns)
{
	int64_t share_ns = interval_ns + (unbooked_ns - interval_ns) / LOOKS_TO_BALANCE;
	share_ns = CLAMP(share_ns, unbooked_ns - SLACK_LOOKS * interval_ns, unbooked_ns + SLACK_LOOKS * interval_ns);
	return MAX(share_ns, 0);
}

struct booking ledger_update(struct ledger *ledger, int64_t time_ns, struct schedule schedule, bool is_blocked)
{
	int64_t interval_ns = time_ns - ledger->time_ns;
	bool was_blocked = ledger->is_blocked, is_short = interval_ns <= MAX_SHORT_INTERVAL_NS;
	ledger->unbooked_ns += interval_ns - (schedule.cpu_ns - ledger->schedule.cpu_ns);
	ledger->unbooked_queued_ns += schedule.queued_ns - ledger->schedule.queued_ns;
	if (schedule.turns != ledger->schedule.turns)
		ledger->unbooked_queued_ns = MAX(ledger->unbooked_queued_ns, 0);
	ledger->time_ns = time_ns;
	ledger->schedule = schedule;
	ledger->is_blocked = is_blocked;

	int64_t most_ns = MAX(ledger->unbooked_ns + (is_short ? SLACK_LOOKS * interval_ns : 0), 0);
	struct booking booking = {.runnable_ns = CLAMP(ledger->unbooked_queued_ns, 0, most_ns)};
	int64_t left_ns = ledger->unbooked_ns - booking.runnable_ns;
	if (is_blocked && is_short) {
		booking.blocked_ns = share_of_sample(left_ns, interval_ns);
	} else if (!is_short && (is_blocked || was_blocked)) {
		/* A wait seen at either end went on for some of the interval; with one at each, they share it. */
		left_ns = MAX(left_ns, 0);
		booking.blocked_ns = !is_blocked ? 0 : was_blocked ? left_ns / 2 : left_ns;
		booking.earlier_blocked_ns = left_ns - booking.blocked_ns;
	} else {
		/* Had it been blocked for so long, a look would have seen it: it is queued, or a hypervisor took the
		 * time. */
		booking.runnable_ns += MAX(left_ns - MAX(PATIENCE_LOOKS * interval_ns, MIN_PATIENCE_NS), 0);
	}
	ledger->unbooked_ns -= booking.earlier_blocked_ns + booking.blocked_ns + booking.runnable_ns;
	ledger->unbooked_queued_ns -= booking.runnable_ns;
	return booking;
}
