/* One thread as the reader follows it from look to look. */
#pragma once

#include "daemon/wait/site.h"

/* Time that a thread spent off the CPU, in one way. */
struct stretch {
	pid_t tid;
	char name[16];
	const char *state;
	struct site *site; /* NULL if it was runnable: the kernel shows no registers then. */
	GBytes *note; /* May be NULL. */
	int64_t end_ns, duration_ns; /* On CLOCK_MONOTONIC. */
	bool has_guessed_end; /* Otherwise the note still held at end_ns. */
	bool is_idle; /* The thread had not run for a while before it. */
};
/* With references of its own. */
struct stretch stretch_copy(const struct stretch *stretch);
void stretch_clear(struct stretch *stretch);

/* What a round of looks shares. */
struct round {
	int proc_fd;
	GBytes *(*note)(void *context, pid_t tid);
	int64_t note_version;
	void *context;
	size_t copy_allowance; /* Bytes of stack that may still be copied. */
	GArray *stretches; /* Out: of struct stretch. */
	GPtrArray *new_sites; /* Out: references to those that need unwinding. */
	struct error *refusal; /* Out: the first failure other than a thread's end. */
};

struct watched;
struct watched *watched_new(pid_t tid);
void watched_free(struct watched *watched);
pid_t watched_tid(const struct watched *watched);

enum watched_verdict {
	WATCHED_ACTIVE,
	WATCHED_IDLE, /* It has not run for some time, and costs one short read to look at. */
	WATCHED_ENDED,
};
enum watched_verdict watched_look(struct watched *watched, struct round *round);
