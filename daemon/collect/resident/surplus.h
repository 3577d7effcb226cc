/*
 * Blames mappings that are too small to have got a sample of their own.
 *
 * An allocator such as Python's fills many mappings of a few MiB in one burst, and only some of them get a sample.
 * A stack's samples then stand for more pages than it has been blamed for. The difference is its surplus. Pages without
 * blame go to a stack that has a sample nearby, until its surplus is used up. Pages that came with no fault add
 * nothing to a surplus.
 */
#pragma once

#include "common/cleanup.h"
#include "daemon/collect/resident/blame.h"

struct surplus;

struct surplus *surplus_new(void);
void surplus_free(struct surplus *surplus);
DEFINE_CLEANUP(struct surplus *, surplus_free);

/* Takes note of a part's claims. Parts must come in order of address, here and in surplus_add_unblamed(). */
void surplus_add_claims(struct surplus *surplus, const struct blamed_part *part);
/* Takes note of pages that an owner has been blamed for. */
void surplus_add_blame(struct surplus *surplus, void *owner, double pages);
/* Takes note of a part that no one has been blamed for. share() gets index as its part. */
void surplus_add_unblamed(struct surplus *surplus, const struct blamed_part *part, size_t index);
void surplus_share_out(struct surplus *surplus, blame_share *share, void *context);
