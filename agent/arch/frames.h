/* Picks what the walk knows of the CPU's frames. */
#pragma once

#if defined(__x86_64__)
#include "agent/arch/x86_64/frames.h"
#else
#error "profd has no port to this CPU"
#endif
