/*
 * Passes through every kind of frame that unwinding has a rule for.
 * With no argument it does so once; with "spin" it stays in chain_inner(), with "signal" in that under a handler on
 * an alternate stack, with "deep N" below N frames of descend(), and with "arithmetic" in frame_by_arithmetic().
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static volatile long sink;
static volatile int forever;

/* Frames as hand-written cryptography has them. Each calls its argument. */
void frame_by_saved_sp(void (*callee)(void));
void frame_by_scratch_register(void);
void frame_by_arithmetic(void);
__asm__(".text\n"
	".globl frame_by_saved_sp; .type frame_by_saved_sp, @function\n"
	"frame_by_saved_sp: .cfi_startproc\n"
	"	mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
	"	sub $200, %rsp; and $-64, %rsp; mov %rax, 24(%rsp)\n"
	"	.cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 8\n" /* *(rsp + 24) + 8 */
	"	call *%rdi\n"
	"	mov 24(%rsp), %rsp; .cfi_def_cfa %rsp, 8\n"
	"	ret; .cfi_endproc; .size frame_by_saved_sp, . - frame_by_saved_sp\n"

	"frameless: .cfi_startproc; nop; ret; .cfi_endproc\n"
	".globl frame_by_scratch_register; .type frame_by_scratch_register, @function\n"
	"frame_by_scratch_register: .cfi_startproc\n"
	"	mov %rsp, %r11; .cfi_def_cfa_register %r11\n"
	"	sub $100, %rsp; and $-32, %rsp; call frameless\n"
	"	mov %r11, %rsp; .cfi_def_cfa_register %rsp\n"
	"	ret; .cfi_endproc; .size frame_by_scratch_register, . - frame_by_scratch_register\n"

	".globl frame_by_arithmetic; .type frame_by_arithmetic, @function\n"
	"frame_by_arithmetic: .cfi_startproc\n"
	"	mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
	"	mov $3, %r9d; sub $100, %rsp; and $-32, %rsp; mov %rax, 8(%rsp, %r9, 8)\n"
	/* *(rsp + 8 + r9 * 8) + 8, which only libunwind can follow. */
	"	.cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
	"	mov $20, %ecx; 1: dec %ecx; jnz 1b; call frameless\n"
	"	mov 8(%rsp, %r9, 8), %rsp; .cfi_def_cfa %rsp, 8\n"
	"	ret; .cfi_endproc; .size frame_by_arithmetic, . - frame_by_arithmetic\n");

KEEP static void chain_inner(void)
{
	do
		sink++;
	while (forever);
}

KEEP static void chain_huge(void)
{
	volatile char bytes[100000];
	bytes[0] = 0;
	frame_by_saved_sp(chain_inner);
	sink += bytes[0];
}

KEEP static void chain_realigned(int size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *varying = alloca(size);
	aligned[0] = varying[0] = 0;
	chain_huge();
	sink += aligned[0];
}

KEEP static void chain_outer(void)
{
	volatile char *varying = alloca(sink % 64 + 1);
	varying[0] = 0;
	chain_realigned((int)(sink % 64) + 1);
}

KEEP static void on_signal(int number)
{
	(void)number;
	chain_outer();
}

KEEP static void signal_self(void)
{
	static char stack[1 << 18];
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = forever ? SA_ONSTACK : 0}, NULL);
	kill(getpid(), SIGUSR1);
}

KEEP static void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		chain_inner();
	sink++;
}

static void *run_thread(void *unused)
{
	chain_outer();
	return unused;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEEP static void use_library(void)
{
	int numbers[] = {3, 1, 2};
	qsort(numbers, 3, sizeof(*numbers), compare);
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	pthread_t thread;
	pthread_create(&thread, NULL, run_thread, NULL);
	pthread_join(thread, NULL);
	/* It keeps its return address in a register. NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
	if (vfork() == 0)
		_exit(0);
	wait(NULL);
}

/* As a program does that carves coroutines' stacks from its own. The guard comes once the file "guard" exists. */
KEEP static void spin_under_guard(void)
{
	_Alignas(4096) char guard[4096];
	while (access("guard", F_OK))
		sink++;
	if (!mprotect(guard, sizeof(guard), PROT_NONE))
		chain_inner();
}

int main(int argc, char **argv)
{
	forever = argc > 1;
	if (forever) {
		puts("ready");
		fflush(stdout);
	}
	if (argc > 2)
		descend(atoi(argv[2]));
	while (forever && !strcmp(argv[1], "arithmetic"))
		frame_by_arithmetic();
	if (forever && !strcmp(argv[1], "guarded"))
		spin_under_guard();
	if (argc == 1 || !strcmp(argv[1], "spin"))
		chain_outer();
	signal_self();
	frame_by_scratch_register();
	frame_by_arithmetic();
	use_library();
	return 0;
}
