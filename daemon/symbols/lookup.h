/* One question to a worker about a module's addresses, through as many rounds as it takes to find the files. */
#pragma once

#include "daemon/worker/worker.h"
#include "db/model.h"

#define LOOKUP_MAX_ADDRESSES 2048 /* So that reading an answer is a short turn of the loop. */
#define LOOKUP_SYSTEM_FOLDER "/usr/lib/debug"

/* All that it points at must last until the answer. */
struct question {
	uint64_t key; /* The same key must always come with the same file. */
	int fd; /* -1 if the module's file is not to be had. */
	int owner_fd; /* Debug files are opened with the rights of the owner of this file; -1 for our own. */
	int root_fd; /* Where else to look for debug files, or -1. */
	const char *path;
	const char *build_id; /* May be NULL. */
	const char *const *debug_folders; /* NULL to use only symbol tables. */
	const uint64_t *addresses;
	size_t count;
};

struct answer {
	enum name_level level;
	const struct source_place *places;
	size_t place_count;
};

struct answers {
	const struct answer *each; /* One for each address. */
	bool from_separate_file;
	const char *lacks; /* The build id of a debug file that would have helped, or NULL. */
};

/* Called once, from the loop, with an error or answers. Both are only lent. It may free the lookup. */
typedef void lookup_done(void *context, const struct error *err, const struct answers *answers);
struct lookup;
struct lookup *lookup_start(sd_event *event, struct worker *worker, const struct question *question, lookup_done *done,
			    void *context);
/* Cancels the callback, if it is still due. Call it before freeing the worker. Accepts NULL. */
void lookup_free(struct lookup *lookup);
