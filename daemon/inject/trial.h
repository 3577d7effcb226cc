/* Asks the kernel what our own seccomp filters do to some calls, in a throwaway child that never carries them out. */
#pragma once

#include <stdbool.h>

#include "daemon/inject/seccomp.h"

/*
 * Sets allowed[i] for each call. Unknown arguments are tried with a few values, not with all. A filter that answers
 * SECCOMP_RET_TRACE passes for one that allows; with no tracer, such a call fails with ENOSYS. Safe from any thread.
 */
MUST_USE struct error *trial_run(const struct seccomp_call *calls, size_t count, bool *allowed);
