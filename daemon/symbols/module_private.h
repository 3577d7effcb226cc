/* A module as the rest of daemon/symbols sees it. */
#pragma once

#include "daemon/symbols/files.h"
#include "daemon/symbols/module.h"

struct module {
	uint64_t serial; /* Never used twice. */
	unsigned references;
	int64_t opened_ns, released_ns; /* When the last reference went. */
	int fd, root_fd;
	char *path;
	struct file_version version;
	struct module_info info; /* Set once it has an identity. */
	bool unstripped;
	GVariant *description; /* Holds the text of info. */
	GBytes *linkage;
	char *made_up_identity;
	bool failed[2]; /* For symbol tables and for debug information: do not ask again. */
};

/* With one reference. Takes fd, and duplicates root_fd if it is not our own root. */
struct module *module_new(int fd, const char *path, int root_fd, const struct file_version *version);
void module_free(struct module *module);
/* Sets its info from the worker's reply, which is NULL if the file could not be read. */
void module_describe(struct module *module, GBytes *reply);
/* Whether the file has been written to since it was opened, so that it no longer says what the target ran. */
bool module_is_overwritten(const struct module *module);
