/* A profile's recordings as a table. */
#pragma once

#include "client/table.h"
#include "db/read/profile.h"

/* The newest limit of them, oldest first; 0 gives all. */
struct table *recordings_table(const struct profile *profile, size_t limit);
