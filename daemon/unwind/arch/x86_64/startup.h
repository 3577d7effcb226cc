/* Rules for the start-up and exit code that compilers link into every module without unwind data. */
#pragma once

#include "daemon/unwind/draft.h"
#include "daemon/unwind/image.h"

/* Adds a layer. */
void startup_add_rules(struct draft *draft, const struct image *image);
