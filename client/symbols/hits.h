/* Where in one function a profile's samples fell. */
#pragma once

#include "db/read/sums.h"

/* Self is the code at that spot, including what was inlined there; total adds what it called. */
struct hit {
	uint64_t address; /* Of an instruction's hit. */
	const char *file;
	uint32_t line;
	struct amount self, total;
	size_t last_row; /* A recursive stack counts once. */
};

/* One function in one build. */
struct hits {
	uint32_t function, module;
	enum frame_origin origin;
	GArray *addresses; /* Of struct hit, sorted. */
	GArray *lines; /* Of struct hit, sorted by file and line. */
	struct hit all;
};

/* An array of struct hits *, the heaviest first, for the chosen functions. Needs PROFILE_ROWS and PROFILE_LINES. */
GPtrArray *hits_collect(const struct profile *profile, const bool *chosen);
void hit_add(struct hit *to, const struct hit *from);
