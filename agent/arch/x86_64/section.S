/*
 * Restartable sequences on x86-64. The agent is built never to touch %r15, which holds the stack pointer to go back to.
 */
#include "agent/arch/x86_64/asm.h"

#define RSEQ_SIGNATURE 0x53053053 /* What glibc registers. */
#define FRAME_BYTES 64

.macro describe_frame
	.cfi_def_cfa %r15, FRAME_BYTES
	.cfi_offset %rbx, -16
	.cfi_offset %rbp, -24
	.cfi_offset %r12, -32
	.cfi_offset %r13, -40
	.cfi_offset %r14, -48
	.cfi_offset %r15, -56
.endm

	.text
FUNCTION(arch_section_run)
	PUSH(%rbx)
	PUSH(%rbp)
	PUSH(%r12)
	PUSH(%r13)
	PUSH(%r14)
	PUSH(%r15)
	PUSH(%rdx)
	mov %rsp, %r15
	describe_frame
	mov %rcx, %fs:(%rdx)
	mov %rdi, %rax
	mov %rsi, %rdi
	call *%rax

	.globl arch_section_leave
	.hidden arch_section_leave
arch_section_leave:
	mov $1, %eax
.Lend:
	mov (%r15), %rdx
	movq $0, %fs:(%rdx)
	mov %r15, %rsp
	.cfi_def_cfa_register %rsp
	POP(%rdx)
	POP(%r15)
	POP(%r14)
	POP(%r13)
	POP(%r12)
	POP(%rbp)
	POP(%rbx)
	ret
END(arch_section_run)

	.section .text.unsectioned, "ax"
	.long RSEQ_SIGNATURE
FUNCTION(arch_section_abort)
	describe_frame
	xor %eax, %eax
	jmp .Lend
END(arch_section_abort)

	.section .note.GNU-stack, "", @progbits
