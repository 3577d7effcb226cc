/* The registers that unwinding reads, by their DWARF numbers. */
#pragma once

#include <stdint.h>

enum {
	ARCH_REG_FP = 6,
	ARCH_REG_SP = 7,
	ARCH_REG_PC = 16,
	ARCH_REG_COUNT = 17,
};

#define ARCH_PAGE_SIZE 4096UL
#define ARCH_RED_ZONE 128UL

struct arch_regs {
	uint64_t value[ARCH_REG_COUNT];
	uint64_t known; /* A bit for each value that is right. */
};

#define ARCH_REGS_ALL ((UINT64_C(1) << ARCH_REG_COUNT) - 1)
