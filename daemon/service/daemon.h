/* The life of the daemon: it starts its parts, reloads on SIGHUP, and winds down on SIGTERM. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/* Paths that are NULL take their defaults. */
struct daemon_options {
	const char *config, *socket, *database;
	/* A socket connected to the profctl that this daemon is private to, and lives no longer than; else -1. */
	int owner_fd;
};

/* Returns once it has been told to stop and all is stored. Call it before any thread exists. */
MUST_USE struct error *daemon_run(const struct daemon_options *options);
