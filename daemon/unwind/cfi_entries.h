/* Lists the functions that .eh_frame or .debug_frame describes. */
#pragma once

#include "daemon/unwind/image.h"

/* What functions share: a CIE. */
struct cfi_common {
	struct image_part instructions;
	uint64_t code_factor, return_register;
	int64_t data_factor;
	uint8_t address_encoding;
	bool has_augmentation_data, is_signal_frame;
};

/* An FDE. */
struct cfi_function {
	uint64_t start, end;
	const struct cfi_common *common;
	struct image_part instructions;
	uint64_t entry_address; /* Of the FDE itself, or 0 if it is not loaded. */
};

struct cfi_entries {
	GArray *functions; /* Of struct cfi_function, in order of start. */
	GHashTable *commons;
};

/* Both give what can be read of a damaged section, and nothing for a missing one. The image must outlive the list. */
struct cfi_entries *cfi_entries_from_eh_frame(const struct image *image);
struct cfi_entries *cfi_entries_from_debug_frame(const struct image *image);
void cfi_entries_free(struct cfi_entries *entries);
DEFINE_CLEANUP(struct cfi_entries *, cfi_entries_free);

/* Reads a DW_EH_PE pointer from a reader that is within part. */
uint64_t cfi_read_pointer(struct reader *reader, uint8_t encoding, struct image_part part);
