/* Which code lay where in a process at one reading of its maps. It never changes once it is complete. */
#pragma once

#include "daemon/ingest/scan.h"
#include "daemon/symbols/symbols.h"
#include "daemon/unwind/unwinder.h"

struct layout_range {
	uint64_t start, end;
	uint64_t bias; /* A run-time address less its ELF address. */
	struct module *module; /* NULL for generated code, and for a file that is out of reach. */
	enum frame_origin origin;
	bool can_unload; /* Neither the executable nor something that it needs. */

	/* What the bias is worked out from. */
	struct mapping file;
	bool is_remapped;
	/* The module's handle in the batch with this number. */
	uint64_t batch_number;
	uint32_t batch_module;
};

struct layout {
	struct layout_range *ranges; /* Sorted. */
	size_t count;
};

/* Takes the scan's descriptors. Files that can no longer be opened are looked for in previous, which may be NULL. */
struct layout *layout_new(struct symbols *symbols, struct scan *scan, struct module *agent,
			  const struct layout *previous);
/* Works out where each module lies. False, and to be tried again, while some module's info is missing. */
bool layout_complete(struct layout *layout);
struct layout *layout_ref(struct layout *layout);
void layout_unref(struct layout *layout); /* Accepts NULL. */
DEFINE_CLEANUP(struct layout *, layout_unref);

/* A new layout with only the ranges that keep says to. */
struct layout *layout_filter(const struct layout *layout, bool (*keep)(const struct layout_range *range, void *context),
			     void *context);
struct layout_range *layout_find(const struct layout *layout, uint64_t remote_addr);
/* The first range that overlaps this one, or NULL. */
const struct layout_range *layout_overlap(const struct layout *layout, const struct layout_range *range);
/* Whether an address in both would mean the same code. */
bool layout_same_code(const struct layout_range *a, const struct layout_range *b);
bool layout_equal(const struct layout *a, const struct layout *b);
/* The main executable, or NULL. */
const struct layout_range *layout_exe(const struct layout *layout);
/* Of struct unwind_range, good while the layout lasts. */
GArray *layout_unwind_ranges(const struct layout *layout);
