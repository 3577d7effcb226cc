/* Takes from a worker all that it does not need for reading the descriptors it is given. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* Confines the calling process, which has one thread, for good, and has it killed when its parent ends. */
MUST_USE struct error *sandbox_enter(uint32_t memory_mib);
