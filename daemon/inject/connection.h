/*
 * The daemon's hold on the agent in one process image. The functions that trace block, and each needs a thread of its
 * own that ends when it returns; daemon/agent/queue.h runs them one at a time.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdatomic.h>

#include "agent/command.h"
#include "daemon/agent/memory.h"
#include "daemon/inject/program_traits.h"
#include "daemon/inject/stub.h"
#include "daemon/job/job.h"
#include "daemon/target/identity.h"
#include "daemon/target/target.h"

struct agent_connection {
	/* Given before the start. The target and the descriptor are only lent. */
	struct target *target;
	bool is_go, user_clock;
	bool holds_entry; /* A command that it execs waits, once loaded, for agent_heap_release_entry(). */
	struct perf_event_attr fault_event; /* What may send its threads SIGURG at page faults; or all zero. */
	bool use_trigger; /* Cleared if ticks must come from timers after all. */
	uint64_t period_ns;
	uint32_t budget_ppm;
	int64_t stall_ns;
	int common_table_file_fd;
	uint64_t table_file_size; /* Changed if the target gets a table file of its own. */

	/* Found by the start. */
	struct agent_memory *memory;
	int socket_fd, own_table_file_fd; /* Either may be -1. */
	int shared_fd; /* Until the agent has it. */
	/* The fault event of the main thread, opened while that is held to be armed; or -1. Any thread may take it. */
	atomic_int main_fault_fd;
	struct identity identity;
	int signal;
	int64_t clock_offset_ns; /* Its CLOCK_MONOTONIC less ours. */
	uint32_t max_slots; /* Our share of its user's timers. */
	bool is_compact; /* Its address space is limited or locked, so mappings are kept small. */
	uint64_t stack_bytes_left, max_added_stack_bytes; /* For all added signal stacks, and for each. */
	struct program_traits program;
	uint32_t handler_kinds; /* As the agent last found them. */
	GArray *slot_stacks; /* See signal_stacks.c. */
	uint64_t stack_limit_bytes; /* Of its main thread. */
	uint32_t denied; /* The enum call_group bits that some sampled thread may not use. */
	bool has_unread_filter; /* Some sampled thread may have a filter that has not been read, so nothing is allowed.
				 */
	bool catches_nothing; /* It has no handler that could end a call, so it never expects EINTR. */
	uint64_t signals_lost;
	struct stub_site site;
	uint64_t image_addr, session;
};

#define CONNECTION_EMPTY \
	((struct agent_connection){.socket_fd = -1, .own_table_file_fd = -1, .shared_fd = -1, .main_fault_fd = -1})
/* Releases the daemon's side. */
void connection_clear(struct agent_connection *conn);

/* These four do not trace. The first finds what a start would before it stops a thread, and may block. */
MUST_USE struct error *connection_foresee(struct agent_connection *conn);
void connection_renew_lease(struct agent_connection *conn);
/* Lets the handler make the calls that are not denied; or, while a program may be sandboxing itself, hardly any. */
void connection_set_allowed(struct agent_connection *conn, bool grace_is_over);
bool connection_will_probe(const struct agent_connection *conn, bool grace_is_over);

enum arm_result {
	ARM_LATER,
	ARM_DONE,
	ARM_SIGNAL_TAKEN, /* The thread singles our signal out for blocking. */
	ARM_REFUSED,
};

struct arm_order {
	pid_t tid;
	uint32_t slot;
	bool direct; /* Do not wait for its tick. */

	enum arm_result result;
	struct error *refusal; /* The caller's to free. */
	int64_t armed_ns; /* On CLOCK_MONOTONIC. */
	uint32_t seccomp_filters;
	uint64_t mask_left; /* If not 0, we unblocked our signal, leaving this mask. */
	int trigger_fd; /* The caller's to close, or -1. */
};

/*
 * Gets the agent running, and arms one thread in slot 0. If launch is given, that job is notified once the process is
 * traced, and the agent goes into the image that it then execs. A failure leaves at most the inert image behind.
 */
MUST_USE struct error *connection_start(struct agent_connection *conn, struct job *launch, struct arm_order *first);
/* Only opens the target and reads its identity, for a recording without an agent. launch is as above. */
MUST_USE struct error *connection_observe(struct agent_connection *conn, struct job *launch);
void connection_arm(struct agent_connection *conn, struct arm_order *orders, size_t count);
/* Checks on the signal, and takes it again or moves to another. *disarmed says whether every thread needs arming anew.
 * A signal that it leaves is blocked again, as by connection_stop().
 */
MUST_USE struct error *connection_repair(struct agent_connection *conn, const struct arm_order *unblocked, size_t count,
					 bool *disarmed);
/* Adds to denied, from these threads' filters as they are now, and sets has_unread_filter. */
void connection_check_filters(struct agent_connection *conn, const pid_t *tids, size_t count);
/* Has the agent make these patches, and fills in their results. */
MUST_USE struct error *connection_hook(struct agent_connection *conn, struct heap_patch *patches, size_t count);
/* Tears the agent down, and blocks our signal again in those threads whose mask is as we left it. */
MUST_USE struct error *connection_stop(struct agent_connection *conn, const struct arm_order *unblocked, size_t count);
