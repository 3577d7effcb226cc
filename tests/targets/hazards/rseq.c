/*
 * Nearly always inside a restartable sequence. The kernel clears rseq_cs when it finds the thread outside, so seeing
 * it clear from inside means that the thread was taken out and put back unprotected. x86-64.
 */
#include <sys/rseq.h>

#include "tests/targets/hazards/hazard.h"

static struct rseq *area;

static void use_glibcs_area(void)
{
	if (__rseq_size == 0)
		hazard_skip("the C library has not registered rseq");
	area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
}

/* As tcmalloc does. A thread can have only one, so glibc must not register its own. */
static void use_own_area(void)
{
	static __thread struct {
		struct rseq area;
		char others[20000];
	} variables;
	if (__rseq_size)
		CHECK(setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0", 1) == 0 &&
		      execv(hazard_argv[0], hazard_argv) == 0);
	area = &variables.area;
	if (syscall(SYS_rseq, area, 32, 0, RSEQ_SIG))
		hazard_skip("the kernel has no rseq");
}

static NOINLINE void in_sequence(void)
{
	int unprotected = 0;
	__asm__ volatile(".pushsection .data; .balign 32; 9: .long 0, 0; .quad 1f, 3f - 1f, 4f; .popsection;"
			 "mov $300000, %%ecx; lea 9b(%%rip), %%rax; mov %%rax, %[section];"
			 "1: cmpq $0, %[section]; je 2f; dec %%ecx; jnz 1b; jmp 4f;"
			 "2: mov $1, %[unprotected];"
			 "3: jmp 4f; .long %c[signature];"
			 "4: movq $0, %[section]"
			 : [section] "+m"(area->rseq_cs), [unprotected] "+r"(unprotected)
			 : [signature] "i"(RSEQ_SIG)
			 : "rax", "rcx", "cc");
	CHECK(!unprotected);
}

/* tcmalloc keeps a pointer there, until the kernel writes the CPU's number again. */
static void in_sequence_like_tcmalloc(void)
{
	*(volatile uint32_t *)&area->cpu_id_start = 0x80007f00;
	in_sequence();
}

static const struct variant variants[] = {
	{"section", use_glibcs_area, in_sequence},
	{"own-area", use_own_area, in_sequence_like_tcmalloc},
};
HAZARD_MAIN(variants)
