/* What the files that start, poll, end and describe a recording share. */
#pragma once

#include "daemon/ingest/program.h"
#include "daemon/inject/connection.h"
#include "daemon/recording/recording.h"

struct recording {
	struct shared_services *services;
	const struct attach_request *attach;
	struct recording_subject subject;
	struct recording_state state;
	struct collector_env env;
	struct sink sink;

	struct agent_connection conn; /* Use it only in a command, or through command_queue_borrow(). */
	int socket_fd; /* The connection's. */
	bool has_no_agent; /* It is sampled from outside: by choice, or for the reason below. */
	struct error *agent_refusal;
	bool has_released_exec;
	struct arm_order first_thread;
	GArray *unblocked; /* For the command that stops the agent. */
	struct table_file *table_file, *own_table_file;
	struct jit *jit;

	int64_t ticked_ns, next_flush_ns, fast_until_ns, drained_ns, complains_ns;
	int64_t ran_ns; /* The last poll that found its CPU clock moved on. */
	int64_t behind_ns; /* A time up to which it has not flushed yet, or 0. */
	unsigned outages; /* At the last poll. */
	bool is_stuck, has_flushed_last;
	bool may_have_execed; /* It has run since the kernel was last asked. */
	bool is_exiting; /* Its memory is gone, and no thread has any other. */

	struct identity identity;
	char service[OPTIONS_TEXT_SIZE];
	struct program program;
	struct batch_recording stored_row;
	int64_t stored_ns;
};

/* These are in recording.c. The first two also serve as callbacks, so they take the recording as a void pointer. */

void recording_wake(void *context);
/* Ends it with END_BROKEN. */
void recording_break(void *recording, const char *reason);
void recording_set_phase(struct recording *recording, enum recording_phase phase);
/* For one that has not run. Takes err. */
void recording_fail(struct recording *recording, struct error *err);
void recording_run_command(struct recording *recording, const struct command_calls *calls);
void recording_flush_collectors(struct recording *recording, enum flush_reason reason, int64_t now_ns);
bool recording_collectors_have_flushed(const struct recording *recording, int64_t time_ns);

/* These are in recording_start.c. They lead to RECORDING_STARTING and to RECORDING_RUNNING. */

void recording_start(struct recording *recording);
void recording_begin_to_run(struct recording *recording, int64_t now_ns);

/* These are in recording_end.c. They lead to RECORDING_DRAINING and to RECORDING_DONE. */

void recording_stop(struct recording *recording, int64_t now_ns);
void recording_poll_draining(struct recording *recording, int64_t now_ns);

/* These are in row.c. */

/* Fills in the row, once the executable is known. */
void row_describe(struct recording *recording);
void row_gather_notes(struct recording *recording);
