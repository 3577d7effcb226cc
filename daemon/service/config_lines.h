/* Cuts the text of an INI file into sections and settings, as people type them. */
#pragma once

#include "common/error.h"

struct config_visitor {
	/* kind is in lower case; name is the rest of "[kind name]", and may be empty. */
	struct error *(*section)(void *context, int line, const char *kind, const char *name);
	/* key is in lower case, with hyphens between its words; value has lost its quotes. */
	struct error *(*setting)(void *context, const char *key, const char *value);
	void *context;
};

/* Stops at the first error, and sets *line to where it was. */
MUST_USE struct error *config_lines_visit(const char *text, size_t size, const struct config_visitor *visitor,
					  int *line);
