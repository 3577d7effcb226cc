/* Picks the CPU's struct arch_regs, which the agent and the daemon share. */
#pragma once

#if defined(__x86_64__)
#include "agent/arch/x86_64/regs.h"
#else
#error "profd has no port to this CPU"
#endif
