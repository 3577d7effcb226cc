/* Knows where separate debug files are kept, and how to tell the right one. */
#pragma once

#include "daemon/symbols/dwarf/offers.h"

struct debug_search {
	struct offers *offers;
	const char *const *folders;
	const char *module_path;
};

/* The debug file of a module, by build id or .gnu_debuglink. module may be NULL, and build_id "". */
enum search debug_files_find(const struct debug_search *search, struct elf_file *module, const char *build_id,
			     struct found_file *found);

/* The build id of the file that dwz moved shared entries to, or NULL if debug needs none. The caller frees it. */
char *debug_files_shared_id(struct elf_file *debug);
enum search debug_files_find_shared(const struct debug_search *search, struct elf_file *debug, const char *debug_path,
				    struct found_file *found);
