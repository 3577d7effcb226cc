/* Shortens demangled C++ and Rust names for reading. */
#pragma once

/*
 * Leaves out the return type, parameters, template arguments, ABI tags and Rust's hashes. Any other name comes back
 * whole. g_free() it.
 */
char *shorten_name(const char *name);
