/* Slow tasks, each with where most of its time went. */
#pragma once

#include "client/table.h"
#include "db/read/source.h"

/*
 * The longest limit of profile's stalls, or all for 0. It reads each one's samples from source, and with focus or
 * ignore leaves out those that keep none. The caller owns *ret. *doubtful counts those with too few samples to be sure
 * of their main state.
 */
MUST_USE struct error *stalls_table(struct source *source, const struct selector *selector,
				    const struct profile *profile, size_t limit, struct table **ret,
				    unsigned *doubtful);
