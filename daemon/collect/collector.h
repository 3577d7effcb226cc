/*
 * A collector records one kind of data from a target. It is given the target and a sink, and knows no other collector,
 * so their order does not matter. It has no timer of its own: it is told the time, and says when it next needs to run.
 */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "common/options.h"
#include "daemon/agent/channel.h"
#include "daemon/agent/queue.h"
#include "daemon/agent/registry.h"
#include "daemon/collect/blocked_wait.h"
#include "daemon/ingest/ingest.h"
#include "daemon/loop/alarm.h"
#include "daemon/notes/notes.h"
#include "daemon/perf/tracker.h"
#include "daemon/target/threads.h"

/* At each multiple of this, all recordings are flushed and then committed: a crash of the daemon loses no more. */
#define FLUSH_INTERVAL_NS (1500 * NS_PER_MS)
/* After a sign that more is about to happen, a process is polled fast for this long. */
#define FAST_POLLING_NS (300 * NS_PER_MS)

/* What a recording gives its collectors. It outlasts them. Times here and below are on CLOCK_MONOTONIC. */
struct collector_env {
	sd_event *event;
	struct unwinder *unwinder;
	struct worker *linkage_worker;
	const struct record_options *options;
	struct sink *sink;

	struct target *target;
	struct threads *threads;
	struct maps_history *maps;
	struct scripts *scripts; /* Its Python, Java or JavaScript runtime, if it has one. */
	bool is_new_program; /* It has just called exec, however old the process is. */
	bool is_launched; /* profctl run started this image. */
	bool is_go; /* Known once the maps have been read. */

	struct perf_tracker_setup perf; /* All but the stream and the callback. */
	struct ring_process *ring; /* NULL if no perf ring may sample it. */
	bool ring_takes_all; /* Of its CPU time. Any ticks of the agent's are then only for timing tasks. */
	bool splits_system_time; /* Samples are of user time, and the rest is stored as [kernel]. */

	/* Without an agent, the memory, the registry and the channel are NULL. */
	struct agent_memory *memory;
	struct command_queue *commands;
	struct registry *registry;
	struct arm_order *first_thread; /* The thread that the agent was started in. */
	atomic_int *main_fault_fd; /* That of struct agent_connection. */
	struct channel *channel; /* NULL until the maps have been read. */
	struct ingest *ingest; /* The same. */
	int64_t clock_offset_ns; /* The target's CLOCK_MONOTONIC less ours. */

	int64_t began_ns;
	/* The recording answers for the process's CPU time between these. The second is as of the latest poll. */
	int64_t first_cpu_ns, cpu_ns;
};

/* What one poll of the process has found. */
struct poll_result {
	int64_t now_ns;
	int64_t cpu_ns; /* The process's CPU time, or only its user time under --clock user. */
	bool ran; /* Since the last poll. */
	bool worked; /* It has used a millisecond of CPU time since this was last set, or a little long ago. */
};

enum poll_rate {
	POLL_ON_ACTIVITY, /* Only when the process has run, and for each periodic flush. */
	POLL_NORMAL,
	POLL_FAST,
};

enum flush_reason {
	FLUSH_PERIODIC, /* What is costly to store now may be held back. */
	FLUSH_REQUEST, /* Someone is waiting to read everything. */
	FLUSH_END, /* The agent has stopped, or the image is gone. */
	FLUSH_LAST, /* Every collector has completed FLUSH_END, so nothing more will arrive. */
};

/* A sample of any kind, offered to whoever times tasks. */
struct task_sample {
	pid_t tid;
	enum sample_kind kind;
	const char *state; /* Must last. */
	int64_t count, weight;
	int64_t end_ns;
	const struct raw_stack *stack; /* Its context says which task it is in, if any. */
	bool has_guessed_end; /* Otherwise it proves that the task lasted until then. */
};

/* A thread that the agent samples, and on whose stack a signal is therefore known to be safe. */
struct armed_thread {
	pid_t tid;
	uint32_t slot;
	int signal;
};

/* A sampled block of the heap that is live. */
struct heap_block {
	uint64_t addr, size;
	int64_t bytes; /* What it stands for. */
	bool is_arena; /* Not a block, but addresses that all belong to the heap. bytes is all that is live there. */
};

/* Where a thread of the process was running, offered to whoever looks for the holders of locks. */
struct running_stack {
	pid_t tid;
	const char *thread;
	int64_t time_ns;
	struct stack_trace *trace;
	const struct wire_held_locks *held; /* May be NULL. */
};

/* A wait with its holder, offered to whoever times tasks. It comes a second or two after its sample. */
struct task_blocker {
	const struct wire_context *context;
	const struct blocked_wait *wait;
	int64_t end_ns, weight;
};

/* All are called from the event loop, and must not block. Only start and finish are required. */
struct collector_type {
	bool starts_early; /* As soon as the agent runs, rather than when the maps have been read. */
	/* Returns the collector's state, or NULL if the options do not ask for it. */
	void *(*start)(const struct collector_env *env, int64_t now_ns);
	void (*poll)(void *state, const struct poll_result *polled); /* Until the recording is ended. */
	void (*on_deadline)(void *state, int64_t now_ns);
	/* The agent is about to stop. Appends a struct arm_order for each thread whose signal mask must be restored. */
	void (*stop)(void *state, GArray *unblocked);
	/* Puts what it holds into the sink, or sets about it. The channel has just been read. */
	void (*flush)(void *state, enum flush_reason reason, int64_t now_ns);
	void (*finish)(void *state); /* Writes its last rows, and frees the state. */

	/* Each collector gets all of these, and picks its own. */
	void (*sample)(void *state, const struct ingested *sample, int64_t now_ns);
	void (*record)(void *state, const struct record *record); /* One that is not a sample. */
	void (*task_sample)(void *state, const struct task_sample *sample);
	void (*running_stack)(void *state, const struct running_stack *running);
	void (*task_blocker)(void *state, const struct task_blocker *blocker);
	void (*marker)(void *state, const struct ingested *own, int64_t now_ns); /* own is NULL for profctl mark. */
	void (*disarmed)(void *state, pid_t tid); /* That thread must get no more signals. */

	/* What one collector knows and another needs. */
	void (*list_armed_threads)(const void *state, GArray *threads); /* Appends struct armed_thread. */
	void (*visit_heap_blocks)(const void *state, void (*visit)(void *context, const struct heap_block *block),
				  void *context);

	/* These change nothing. The first two are asked again after each poll, deadline and sink_wake(). */
	int64_t (*next_deadline)(const void *state);
	enum poll_rate (*poll_rate)(const void *state, int64_t now_ns);
	bool (*is_starting)(const void *state); /* Something that it is to record would still be missed. */
	bool (*has_flushed)(const void *state, int64_t time_ns); /* The flushes up to that time are complete. */
	void (*add_notes)(const void *state, struct notes *notes);
	void (*add_status)(const void *state, json_t *status, int64_t now_ns);
};

/* Samples the threads that use CPU time, and stores what no sample covers as [unattributed]. */
extern const struct collector_type cpu_collector;
/* Records sampled allocations, and snapshots of those that are still live. */
extern const struct collector_type heap_collector;
/* Stores the samples of a perf ring, for what no agent samples. */
extern const struct collector_type ring_collector;
/* Stores each thread's time in the kernel, for --kernel without privileges. */
extern const struct collector_type system_time_collector;
/* Takes snapshots of resident memory, by the stacks that first touched it. */
extern const struct collector_type resident_collector;
/* Stores the RSS of a recording that has no such snapshots. */
extern const struct collector_type rss_collector;
/* Records what a program declares through <profd.h>: markers, counters and slow tasks. */
extern const struct collector_type sdk_collector;
/* Has samples labelled with the title of a process that rewrites it. */
extern const struct collector_type title_collector;
/* Records where threads wait, for --clock wall and for --stalls. */
extern const struct collector_type wait_collector;

/* The collectors of one recording. */
struct collector {
	const struct collector_type *type;
	void *state;
	struct collector *next;
};

#define COLLECTORS_CALL(first, call, ...) \
	for (const struct collector *each = (first); each; each = each->next) \
		if (each->type->call) \
	each->type->call(each->state, ##__VA_ARGS__)

/* Snapshots of memory are a sixteenth of the recording's age apart, within bounds, so that a short one shows trends. */
static inline int64_t collector_snapshot_spacing_ns(const struct collector_env *env, int64_t now_ns)
{
	return CLAMP((now_ns - env->began_ns) / 16, NS_PER_S, 60 * NS_PER_S);
}

/* The rate that the kernel really delivers. Without perf events, timers fire only on its tick. */
static inline uint32_t collector_delivered_hz(const struct record_options *options, bool has_perf_events)
{
	return has_perf_events ? options->hz : MIN(options->hz, clock_kernel_hz());
}
