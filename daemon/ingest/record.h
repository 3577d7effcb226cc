/* Checks and takes apart the records of an agent, which its target can forge. */
#pragma once

#include "agent/signal/walk.h"
#include "agent/wire.h"
#include "common/error.h"
#include "common/reader.h"

/* Points into the bytes that it was decoded from. */
struct record {
	const struct wire_header *header;
	/* The rest is for WIRE_SAMPLE. */
	const struct wire_sample *sample;
	const uint64_t *frames;
	const struct wire_header
		*parts[WIRE_PART_TYPES]; /* By type; NULL if absent. Each is at least its struct's size. */
};

/* Decodes the next record. The reader's bytes must be 8-aligned, and the daemon's own copy. */
MUST_USE struct error *record_decode(struct reader *reader, struct record *ret);
