/* What a reader should know about a profile: what it covers, and what is missing from it. */
#pragma once

#include <stdio.h>

#include "db/read/source.h"

/* Printable lines, the first of which say what was selected and the range covered. The caller owns the array. */
GPtrArray *notes_about(const struct profile *profile, const struct selector *selector);
/* Prints them on stderr. */
void notes_print(const struct profile *profile, const struct selector *selector);
