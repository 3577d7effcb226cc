/* Sets capstone up for x86-64. */
#include "client/symbols/arch/arch.h"

cs_err arch_open_disassembler(csh *handle)
{
	return cs_open(CS_ARCH_X86, CS_MODE_64, handle)
		       ?: cs_option(*handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT)
		       ?: cs_option(*handle, CS_OPT_DETAIL, CS_OPT_ON);
}

uint64_t arch_branch_target(csh handle, const cs_insn *instruction)
{
	const cs_x86 *detail = &instruction->detail->x86;
	bool branches =
		cs_insn_group(handle, instruction, CS_GRP_CALL) || cs_insn_group(handle, instruction, CS_GRP_JUMP);
	return branches && detail->op_count == 1 && detail->operands[0].type == X86_OP_IMM ? detail->operands[0].imm
											   : 0;
}
