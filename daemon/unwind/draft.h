/* A table in the making: layers of rules, of which each later one only fills the gaps left by those before it. */
#pragma once

#include <glib.h>

#include "agent/table.h"
#include "common/cleanup.h"

struct draft;
/* For code between two ELF addresses that are less than 4 GiB apart. */
struct draft *draft_new(uint64_t start, uint64_t end);
void draft_free(struct draft *draft);
DEFINE_CLEANUP(struct draft *, draft_free);

/* The shortest form of a rule. */
uint32_t draft_rule(struct draft *draft, const struct table_rule *rule);
/* The rule of a frame whose CFA is some bytes above the stack pointer, with the frame pointer saved or not. */
uint32_t draft_sp_rule(struct draft *draft, int32_t cfa_offset, bool saves_fp);
/* The rule that leaves a frame to libunwind. */
uint32_t draft_beyond_format(struct draft *draft, uint64_t fde_address);

/* Within a layer, add in order of address: what lies before the end of the last span, or outside the code, is cut. */
void draft_add(struct draft *draft, uint64_t start, uint64_t end, uint32_t rule);
void draft_end_layer(struct draft *draft);

/* Steps through the gaps in the ended layers. *cursor starts at 0. */
bool draft_next_gap(const struct draft *draft, size_t *cursor, uint64_t *start, uint64_t *end);

/* Appends the table of the ended layers. */
void draft_write(const struct draft *draft, GByteArray *out);
