/* A sparse file of unwind tables that agents map read-only. Tables are only ever added. */
#pragma once

#include "agent/code_map.h"
#include "daemon/symbols/module.h"
#include "daemon/unwind/unwinder.h"

#define ARENA_BYTES (128UL << 20)

struct arena;
/* Takes fd, a memfd whose size is sealed, and seals it against all writers but us. */
MUST_USE struct error *arena_new(struct unwinder *unwinder, int fd, uint64_t size, struct arena **ret);
struct arena *arena_ref(struct arena *arena);
void arena_unref(struct arena *arena); /* Accepts NULL. */
int arena_fd(const struct arena *arena);
/* Whether new targets had better get a fresh one. */
bool arena_is_filling(const struct arena *arena);

/* Sets the range's kind and table. The first call for a module, which has its info, starts building the table. */
void arena_find_table(struct arena *arena, struct module *module, struct code_range *range);
/* Grows whenever a table has arrived. */
uint64_t arena_version(const struct arena *arena);
