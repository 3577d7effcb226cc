/* The self-restoring stub, as bytes to copy. It uses no stack and changes no flag. The layout is struct cpu_stub's. */
#include <asm/unistd.h>

#define SAVED(index) .Lstub + 160 + 8 * index(%rip)

	.section .rodata
	.globl cpu_stub_code
	.hidden cpu_stub_code
cpu_stub_code:
.Lstub:
	syscall
	mov $__NR_rt_sigprocmask, %eax
	mov $2, %edi /* SIG_SETMASK */
	lea SAVED(10), %rsi
	mov $0, %edx
	mov $8, %r10d
	syscall
	mov SAVED(0), %rax
	mov SAVED(1), %rcx
	mov SAVED(2), %rdx
	mov SAVED(3), %rsi
	mov SAVED(4), %rdi
	mov SAVED(5), %r8
	mov SAVED(6), %r9
	mov SAVED(7), %r10
	mov SAVED(8), %r11
	jmp *SAVED(9)
	.org .Lstub + 160, 0xcc

	.section .note.GNU-stack, "", @progbits
