/* A pprof file's tables, with its samples left packed until they are visited. */
#pragma once

#include <stdbool.h>

#include "client/export/pprof.pb-c.h"
#include "common/error.h"

#define PPROF_MAX_FIELD_BYTES (1 << 20)
#define PPROF_MAX_ENTRIES 8000000 /* Strings, functions, locations and their lines, and mappings, together. */
#define PPROF_MAX_SAMPLE_TYPES 64

struct pprof_type {
	const char *name, *unit;
};

/* The fields of which a file has one. */
struct pprof_header {
	struct pprof_type sample_types[PPROF_MAX_SAMPLE_TYPES];
	size_t sample_type_count;
	struct pprof_type period_type;
	int64_t period, time_ns, duration_ns;
	const Pprof__Mapping *program; /* May be NULL. */
	bool from_profd;
};

struct pprof_file;
/* bytes must outlast it. Every index into the string table, but for those in samples, is checked here. */
MUST_USE struct error *pprof_file_new(const void *bytes, size_t size, struct pprof_file **ret);
void pprof_file_free(struct pprof_file *file);
DEFINE_CLEANUP(struct pprof_file *, pprof_file_free);

const struct pprof_header *pprof_file_header(const struct pprof_file *file);
/* These give NULL for what the file lacks. */
const char *pprof_file_text(const struct pprof_file *file, int64_t index);
const Pprof__Location *pprof_file_location(const struct pprof_file *file, uint64_t id);
const Pprof__Function *pprof_file_function(const struct pprof_file *file, uint64_t id);
const Pprof__Mapping *pprof_file_mapping(const struct pprof_file *file, uint64_t id);

typedef struct error *pprof_sample_visitor(const Pprof__Sample *sample, size_t offset, void *data);
/* Stops at the first error, and adds the sample's offset to it. */
MUST_USE struct error *pprof_file_visit_samples(const struct pprof_file *file, pprof_sample_visitor *visit, void *data);
