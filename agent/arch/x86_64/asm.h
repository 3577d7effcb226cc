/* Marks functions in assembly. */
#pragma once

/* clang-format off */
#define FUNCTION(name) .globl name; .hidden name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
/* clang-format on */
