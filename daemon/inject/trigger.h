/*
 * A perf event that signals one thread of a target, and only while that thread is in user mode.
 *
 * Never limit its signals with PERF_EVENT_IOC_REFRESH. On Linux 6.16 to 6.17.7, the overflow that uses up the count
 * cancels the event's timer from that timer's own handler, and the machine deadlocks (fixed by commit eb3182ef0405).
 */
#pragma once

#include <linux/perf_event.h>

#include "daemon/inject/tracee.h"

/* An event that fires once in each period of a thread's CPU time. Any other must be disabled and exclude the kernel. */
struct perf_event_attr trigger_clock(uint64_t period_ns);

/* The next three return a descriptor, whose number the signals carry, or -1 with errno set. */

/* Signals to a main thread go on after an exec. Those to any other end, since its id does. */
int trigger_open(struct perf_event_attr event, pid_t tid, int signal);
/* Its signals end at an exec. That needs Linux 5.13. */
int trigger_open_held(struct perf_event_attr event, const struct tracee *tracee, int signal);
/*
 * Tries the same on the calling thread. While the trial is open, the kernel is spared the setting up that can make a
 * first event take 20 ms, which a held thread would have to wait for.
 */
int trigger_open_trial(struct perf_event_attr event);

/* Starts it for a thread that the caller traces. The first signal stops that thread, and with it the event's clock. */
void trigger_start_traced(int fd);

/* The rest is for the event loop. */

/*
 * Starts it for as long as trigger_renew_lease() keeps being called. It ends a few seconds after the last call, even if
 * the daemon is stopped or frozen. If it cannot be started, the thread gets no signals.
 */
MUST_USE struct error *trigger_start(int fd);
void trigger_renew_lease(void); /* For all events. It is cheap to call often. */
/* Ends the signals and closes fd. Accepts -1. */
void trigger_close(int fd);
