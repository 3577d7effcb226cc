/* Builds the unwind table of an ELF file. */
#include "daemon/unwind/build.h"

#include "daemon/unwind/arch/arch.h"
#include "daemon/unwind/cfi_rules.h"
#include "daemon/unwind/golang.h"

static void add_cfi(struct draft *draft, struct cfi_entries *entries)
{
	for (size_t i = 0; i < entries->functions->len; i++)
		cfi_rules_add(draft, &g_array_index(entries->functions, struct cfi_function, i));
	cfi_entries_free(entries);
	draft_end_layer(draft);
}

void build_table(const struct image *image, GByteArray *out)
{
	CLEANUP(draft_free) struct draft *draft = draft_new(image->code_start, image->code_end);
	add_cfi(draft, cfi_entries_from_eh_frame(image));
	/* Go's .debug_frame says less than its function table, and is wrong where the runtime switches stacks. */
	if (golang_add_rules(draft, image))
		draft_end_layer(draft);
	else
		add_cfi(draft, cfi_entries_from_debug_frame(image));
	arch_add_bare_code(draft, image);
	draft_write(draft, out);
}

struct error *build_table_job(UNUSED struct reader *request, const int *fds, size_t fd_count, GByteArray *reply)
{
	if (fd_count != 1)
		return error_new(ERROR_INVALID, "a table is built from one file");
	CLEANUP(image_close) struct image *image = NULL;
	CLEANUP(error_free) struct error *err = image_open(fds[0], &image);
	CLEANUP(draft_free) struct draft *empty = draft_new(0, 0);
	if (err)
		draft_write(empty, reply);
	else
		build_table(image, reply);
	return NULL;
}
