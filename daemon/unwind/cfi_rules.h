/* Turns a function's call frame instructions into rules. */
#pragma once

#include "daemon/unwind/cfi_entries.h"
#include "daemon/unwind/draft.h"

/* Adds to the draft's open layer. What follows a malformed instruction gets no rule. */
void cfi_rules_add(struct draft *draft, const struct cfi_function *function);
