/* Opens the paths that a worker wants, on a thread, since any of them may be on a file system that hangs. */
#pragma once

#include <glib.h>
#include <systemd/sd-event.h>

struct finding {
	GVariant *offers; /* a(ayu): each path, with how many of the descriptors were found there. */
	GArray *fds;
};

struct finder;
/* Called once, from the loop, with what was found, only lent; or with NULL if that took too long. */
typedef void finder_done(void *context, const struct finding *finding);
/*
 * Looks for each path in our root and then in root_fd, unless that is -1. A module's owner chooses these paths, so they
 * are opened with the rights of the owner of module_fd, unless that is -1. Both are duplicated. Takes paths.
 */
struct finder *finder_start(sd_event *event, char **paths, int root_fd, int module_fd, finder_done *done,
			    void *context);
/* Cancels the callback, if it is still due; may be called from it. Accepts NULL. */
void finder_free(struct finder *finder);
