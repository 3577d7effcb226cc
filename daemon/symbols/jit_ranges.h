/* Which generated function lay at an address at a given time. All times are on CLOCK_MONOTONIC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Something happened at an unknown moment from earliest_ns to latest_ns. */
struct jit_moment {
	int64_t earliest_ns, latest_ns;
};

struct jit_function {
	const char *name; /* Good until the next change. */
	uint64_t start;
	bool is_current; /* Its code is still there. */
};

struct jit_ranges;
struct jit_ranges *jit_ranges_new(void);
void jit_ranges_free(struct jit_ranges *ranges); /* Accepts NULL. */

/* Ends whatever the function overlaps. */
void jit_ranges_add(struct jit_ranges *ranges, uint64_t start, uint64_t size, const char *name, struct jit_moment when);
void jit_ranges_move(struct jit_ranges *ranges, uint64_t from, uint64_t to, struct jit_moment when);
void jit_ranges_clear(struct jit_ranges *ranges, struct jit_moment when);
/* False if there was none, or if it is not certain that it was the same one throughout. */
bool jit_ranges_find(const struct jit_ranges *ranges, uint64_t address, struct jit_moment when,
		     struct jit_function *found);
