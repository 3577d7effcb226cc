/* Reads folded stacks: lines of "root;...;leaf FIGURE". */
#pragma once

#include "client/import/imported.h"
#include "client/import/input.h"

#define FOLDED_MAX_BYTES (UINT64_C(2) << 30)
#define FOLDED_MAX_LINE_BYTES (4 << 20)

/* What the figures mean, which the format does not say. */
struct folded_meaning {
	enum sample_kind kind;
	bool live; /* With SAMPLE_ALLOC: they are a snapshot of live memory. */
	int64_t period_ns; /* Of one sample. Figures of memory are bytes, and use neither this nor the next. */
	int64_t unit_ns; /* 0 if they are samples, else the time that 1 stands for. */
};

MUST_USE struct error *folded_read(struct input *input, const struct folded_meaning *meaning, struct imported *into);
