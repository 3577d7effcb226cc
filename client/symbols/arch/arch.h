/* What a port supplies for showing instructions. */
#pragma once

#include <capstone/capstone.h>

/* A disassembler that writes as the platform's objdump does. */
cs_err arch_open_disassembler(csh *handle);
/* Where a direct call or jump goes; else 0. */
uint64_t arch_branch_target(csh handle, const cs_insn *instruction);
