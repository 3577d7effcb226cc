/* The memory that an agent and its daemon both map. Neither trusts what it reads there. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "agent/code_map.h"
#include "agent/script_format.h"
#include "agent/shared_heap.h"
#include "agent/signal_stack.h"

#define SHARED_FILE_NAME "profd-shared"
#define SHARED_MAX_THREADS 8192
#define SHARED_COUNTERS 128
#define SHARED_LOCK_QUESTIONS 64
#define SHARED_RINGS 16
#define SHARED_RING_BYTES (256 * 1024UL)
#define SHARED_LEASE_NS INT64_C(5000000000)
#define CACHE_ALIGNED __attribute__((aligned(64)))

/* Daemons of other releases read this to see whether the process is taken: keep it first, and keep its layout. */
struct shared_lease {
	_Atomic int64_t agent_until_ns; /* On the target's CLOCK_MONOTONIC, which a time namespace can shift. */
	int64_t daemon_until_ns;
	uint64_t daemon_pid_namespace;
	uint64_t daemon_start_ticks;
	int32_t daemon_pid;
	int32_t target_ns_pid;
};

/* What the handler may do. Each takes system calls, which a seccomp filter may punish. */
enum shared_allow {
	ALLOW_TIMERS = 1 << 0, /* Timers and teardown. */
	ALLOW_SEND = 1 << 1,
	ALLOW_PROBE = 1 << 2,
	ALLOW_ROUTINE_CALLS = 1 << 3, /* Reading the clock and the dispositions. */
	ALLOW_CLOSE_SOCKET = 1 << 4,
	ALLOW_UNHOOK = 1 << 5,
	ALLOW_URING = 1 << 6,
	ALLOW_EARLY_PROBE = 1 << 7, /* As ALLOW_PROBE, unless the code map says that the program may confine itself. */
};

/* What the daemon wants done for a thread, by whichever thread is next in the agent. The agent sets it back to none. */
enum deferred_request {
	REQUEST_NONE,
	REQUEST_SET_TRAP, /* Have trap_signal sent to it at its next kernel tick. */
	REQUEST_RELEASE, /* It has ended: delete its timers. */
};

struct shared_thread {
	/* From the daemon. */
	int32_t ns_tid;
	_Atomic uint32_t request;
	int32_t trap_signal;
	int32_t trigger_fd; /* The daemon's number for the perf event that signals this thread, or 0. */
	int32_t fault_trigger_fd; /* The same, for the event that signals some of its page faults. */
	uint64_t stack_start, stack_end; /* Readable from the stack pointer up, whenever that is inside. */
	/* From the agent. */
	_Atomic uint64_t ticks;
	uint64_t skipped_ns; /* Weight of ticks left out to keep the budget; it goes to the next sample. */
	uint32_t last_cost_ns, mean_cost_ns;
	int64_t last_tick_ns;
	uint32_t samples;
	_Atomic uint32_t rearm_reasons; /* Bits of enum rearm_reason. The daemon can set one too. */
	_Atomic uint32_t has_added_stack;
} CACHE_ALIGNED;

/* Positions count bytes from the ring's first use; a byte lives at its position modulo the ring's size. */
struct shared_ring {
	_Atomic uint64_t start; /* All before it has been sent or collected, and may be overwritten. */
	_Atomic uint64_t end;
	_Atomic uint64_t collected; /* From the daemon. */
} CACHE_ALIGNED;

/* One of profd_count()'s. */
struct shared_counter {
	_Atomic uint64_t hash; /* Of its name; 0 while it is free. */
	_Atomic int64_t total;
	_Atomic uint32_t is_named;
	char name[64];
} CACHE_ALIGNED;

/* From the daemon: at each tick of this thread, is the 32-bit word at this address equal to this value? */
struct shared_lock_question {
	_Atomic int32_t ns_tid; /* 0 if the place is free. */
	_Atomic uint32_t owner_value;
	_Atomic uint64_t owner_addr;
	_Atomic uint64_t locked_addr; /* Unless it is 0, the word there must also be 1. */
};

struct shared {
	struct shared_lease lease;

	/* From the daemon. */
	_Atomic uint32_t allow;
	_Atomic uint32_t stop;
	_Atomic uint32_t waits_for_added_stacks; /* No tick tears the agent down while a thread has one. */
	_Atomic uint32_t has_requests;
	_Atomic uint32_t has_lock_questions;
	_Atomic uint32_t thread_count; /* Slots from here on have never been used. */
	_Atomic uint32_t map_index;
	uint32_t budget_ppm;
	uint64_t period_ns;
	int64_t stall_ns;
	/* The <profd.h> registry, from whichever side finds it. The handler reads there, so a stray write must not
	 * pass. */
	_Atomic uint64_t sdk_registry, sdk_registry_check;
	_Atomic uint64_t title_addr; /* 0 unless the process has rewritten its title. */
	/* 0 until the layout below is there. When it changes, the agent sends each definition again. */
	_Atomic uint32_t script_epoch;

	/* From the agent. */
	_Atomic uint64_t ticked_ns CACHE_ALIGNED; /* The weight of all ticks, whatever became of them. */
	_Atomic uint64_t filtered_ns; /* Of that, what was left out on purpose. */
	_Atomic uint64_t dropped, events_dropped;
	_Atomic uint64_t timed_ns, timed_samples; /* Time in the handler, over the samples for which it was measured. */
	_Atomic uint64_t skipped_ticks;
	_Atomic uint32_t urgent; /* A ring holds a sample that needs the maps, or its script frames, read soon. */
	_Atomic uint32_t stopped; /* The agent has torn itself down. */

	struct script_layout script CACHE_ALIGNED;
	struct shared_heap heap CACHE_ALIGNED;
	struct shared_ring rings[SHARED_RINGS];
	struct shared_lock_question lock_questions[SHARED_LOCK_QUESTIONS];
	struct shared_thread threads[SHARED_MAX_THREADS];
	struct shared_counter counters[SHARED_COUNTERS];
	struct code_map maps[2];
	uint8_t ring_bytes[SHARED_RINGS][SHARED_RING_BYTES] __attribute__((aligned(4096)));
};

/* The upper half of the value that our timers' signals carry; the lower half is the thread's slot. */
#define TIMER_MARK_TICK UINT64_C(0x70726f66)
#define TIMER_MARK_TRAP UINT64_C(0x70726f67)
