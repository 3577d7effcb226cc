/* Reads a pprof profile of CPU time, wall time, waiting or memory. */
#pragma once

#include "client/import/imported.h"
#include "client/import/input.h"

#define PPROF_MAX_BYTES (UINT64_C(512) << 20)

/* period_ns stands in where the file counts samples but gives no period. */
MUST_USE struct error *pprof_read(struct input *input, int64_t period_ns, struct progress *progress,
				  struct imported *into);
