/* The command lines of the recording verbs. */
#pragma once

#include <sys/types.h>

#include "client/verb.h"
#include "common/options.h"

/* verb_parse() with the recording options added. */
MUST_USE struct error *arguments_parse_recording(struct invocation *call, const GOptionEntry *entries,
						 struct record_options *ret);
MUST_USE struct error *arguments_pid(const char *text, pid_t *ret);
/* Appends each pid once. One argument may hold several, as pidof and pgrep -d, print them. */
MUST_USE struct error *arguments_pids(char **args, GArray *pids);
