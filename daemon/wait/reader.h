/* A thread of the daemon that keeps looking at all threads of one process, within a fixed budget of looks. */
#pragma once

#include "daemon/wait/watched.h"

struct reader_setup {
	int proc_fd; /* Duplicated. */
	int64_t period_ns;
	/* Called on the reader's thread; may be NULL. release is called with context when it no longer will be. */
	GBytes *(*note)(void *context, pid_t tid);
	int64_t (*note_version)(void *context); /* When it changes, all notes are read again. */
	GDestroyNotify release;
	void *context;
};

struct wait_reader;
MUST_USE struct error *wait_reader_start(const struct reader_setup *setup, struct wait_reader **ret);
/* Never waits: the thread ends by itself. Accepts NULL. */
void wait_reader_stop(struct wait_reader *reader);

/* Becomes readable when a catching up has finished. */
int wait_reader_fd(const struct wait_reader *reader);
/* Has it look at every thread at once. */
void wait_reader_catch_up(struct wait_reader *reader);

struct harvest {
	GArray *stretches; /* Of struct stretch. */
	GPtrArray *new_sites;
	bool caught_up; /* With every request so far. */
	int64_t active_interval_ns; /* Between looks at an active thread. */
	struct error *refusal; /* Why threads could not be read, once. */
};
/* Takes what has been found since the last call. unwinding_bytes is the stack that the caller still holds. */
void wait_reader_harvest(struct wait_reader *reader, size_t unwinding_bytes, struct harvest *ret);
void harvest_clear(struct harvest *harvest);
