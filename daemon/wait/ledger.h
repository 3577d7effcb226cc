/*
 * Divides a thread's elapsed time by the scheduler's own counts, so that its waits and its CPU time add up however
 * seldom it is looked at. The looks only decide where the blocked time is booked.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* /proc/PID/task/TID/schedstat. */
struct schedule {
	int64_t cpu_ns; /* Up to a kernel tick behind while it runs. */
	int64_t queued_ns; /* Runnable, but not scheduled; brought up to date only when it gets a CPU. */
	int64_t turns;
};

static inline bool schedule_has_moved(const struct schedule *before, const struct schedule *now)
{
	return before->turns != now->turns || before->cpu_ns != now->cpu_ns;
}

struct ledger {
	int64_t time_ns;
	struct schedule schedule;
	bool is_blocked;
	int64_t unbooked_ns; /* Off the CPU. */
	int64_t unbooked_queued_ns; /* Negative if some was booked before the kernel had counted it. */
};

struct booking {
	int64_t earlier_blocked_ns; /* To the wait seen at the look before. */
	int64_t blocked_ns, runnable_ns;
};

static inline struct ledger ledger_open(int64_t time_ns, struct schedule schedule)
{
	return (struct ledger){.time_ns = time_ns, .schedule = schedule};
}

/* What can be booked after a look that found the thread blocked, or else running or runnable. */
struct booking ledger_update(struct ledger *ledger, int64_t time_ns, struct schedule schedule, bool is_blocked);
