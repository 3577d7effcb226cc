/*
 * Traces threads of one process from the calling thread, with deadlines. A tracee that is running cannot be let go
 * without stopping it, except by the tracer's end: so use a tracer only in a thread that ends soon after.
 */
#pragma once

#include "daemon/target/target.h"

struct tracer;
/* The target is only lent. It must be open before a thread is held. */
MUST_USE struct error *tracer_new(struct target *target, struct tracer **ret);
void tracer_free(struct tracer *tracer); /* Accepts NULL. */
DEFINE_CLEANUP(struct tracer *, tracer_free);
struct target *tracer_target(const struct tracer *tracer);
pid_t tracer_pid(const struct tracer *tracer);
int tracer_proc_fd(const struct tracer *tracer);
/* Whether the process has been found stopped by a signal, which its threads must then stay. */
bool tracer_saw_group_stop(const struct tracer *tracer);

/* Does not stop the thread. Seizing it twice is fine. */
MUST_USE struct error *tracer_seize(struct tracer *tracer, pid_t tid);

enum stop_kind {
	STOP_TIMEOUT,
	STOP_GONE, /* With a tid of 0, nothing is traced any more. */
	STOP_EVENT, /* Our interrupt, or a group-stop. */
	STOP_SIGNAL,
	STOP_SYSCALL,
	STOP_EXEC,
};

struct stop {
	enum stop_kind kind;
	pid_t tid;
	int signal;
};

/*
 * Waits for a stop of tid, or with 0 of any seized thread. The stop is left unconsumed, so that its signal is delivered
 * even if we die. A call that the stop made fail with EINTR is set to restart, which it does unless a handler runs.
 */
struct stop tracer_wait(struct tracer *tracer, pid_t tid, int64_t deadline_ns);
/* The same, for a stop that is microseconds away. It polls first, since going to sleep and waking takes longer. */
struct stop tracer_wait_for_step(struct tracer *tracer, pid_t tid, int64_t deadline_ns);
/* Between these, no exec gets far enough to replace a stopped thread. The first fails if it is no longer stopped. */
MUST_USE bool tracer_block_exec(pid_t tid);
void tracer_unblock_exec(struct tracer *tracer, pid_t tid); /* Keeps errno. */
/* Marks the signal of this stop as ours, so that it is not delivered even if we die. */
void tracer_swallow(struct stop *stop);
/* Detaches from a stopped thread, passing on the stop's signal. */
void tracer_let_go(const struct stop *stop);
/* The same for every thread that has stopped meanwhile. Use it between holds, where there are many. */
void tracer_let_all_go(struct tracer *tracer);
