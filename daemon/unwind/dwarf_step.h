/* Steps over a frame whose rule is beyond the table's format, with libunwind. */
#pragma once

#include "agent/signal/walk.h"
#include "daemon/unwind/image.h"

/* Moves the walk's regs to the caller, by the FDE at an ELF address of the image. It never guesses. */
bool dwarf_step(struct walk *walk, const struct image *image, uint64_t bias, uint64_t fde_address);
