/* Builds the unwind table of an ELF file. */
#include "daemon/unwind/build.h"

#include "daemon/unwind/arch/arch.h"
#include "daemon/unwind/cfi_rules.h"
#include "daemon/unwind/golang.h"

#define V8_ACCESSOR "_ZNK2v88internal7Isolate18embedded_blob_codeEv"
#define MIN_V8_BUILTINS_SIZE (512 << 10)

static void add_cfi(struct draft *draft, struct cfi_entries *entries)
{
	for (size_t i = 0; i < entries->functions->len; i++)
		cfi_rules_add(draft, &g_array_index(entries->functions, struct cfi_function, i));
	cfi_entries_free(entries);
	draft_end_layer(draft);
}

static bool mentions(const struct image *image, const char *section, const char *text)
{
	struct image_part names = image_section(image, section);
	return names.size && memmem(names.bytes, names.size, text, strlen(text));
}

/*
 * V8 generates its interpreter and builtins at build time, and links them in as one block without unwind data. They
 * keep frame pointers like the code that it generates later. Only the block's accessors are sure to keep their names.
 */
static void add_v8_builtins(struct draft *draft, const struct image *image)
{
	uint64_t largest_start = 0, largest_end = 0;
	size_t cursor = 0;
	for (uint64_t start, end; draft_next_gap(draft, &cursor, &start, &end);) {
		if (end - start > largest_end - largest_start) {
			largest_start = start;
			largest_end = end;
		}
	}
	if (largest_end - largest_start < MIN_V8_BUILTINS_SIZE ||
	    !(mentions(image, ".dynstr", V8_ACCESSOR) || mentions(image, ".strtab", V8_ACCESSOR)))
		return;
	draft_add(draft, largest_start, largest_end, RULE_FRAME_POINTER);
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
	add_v8_builtins(draft, image);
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
