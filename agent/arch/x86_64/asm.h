/* Marks functions and their frames in assembly. */
#pragma once

/* clang-format off */
#define FUNCTION(name) .globl name; .hidden name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
#define PUSH(reg) push reg; .cfi_adjust_cfa_offset 8
#define POP(reg) pop reg; .cfi_adjust_cfa_offset -8; .cfi_restore reg
/* clang-format on */
