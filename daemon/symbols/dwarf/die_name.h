/* The name that a programmer would give to a function's DWARF entry. */
#pragma once

#include <elfutils/libdw.h>

/* In full, with its scopes; or NULL. The caller frees it. */
char *die_name(Dwarf_Die *function);
