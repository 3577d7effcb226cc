/* Evaluates a seccomp filter for a call of which only a part is known. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

#include "daemon/inject/seccomp.h"

/*
 * True only if the filter ends in SECCOMP_RET_ALLOW or LOG whatever the unknown arguments and the instruction pointer
 * are. It is exact when the filter reads only what is known, and otherwise errs towards false. Takes any bytes, in time
 * linear in their length.
 */
bool filter_always_allows(const struct sock_filter *program, size_t length, const struct seccomp_call *call);
