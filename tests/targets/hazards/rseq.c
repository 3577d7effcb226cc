/*
 * Nearly always inside a restartable sequence. The kernel clears rseq_cs when it finds the thread outside, so seeing
 * it clear from inside means that the thread was taken out and put back unprotected. x86-64.
 */
#include <sys/rseq.h>

#include "tests/targets/hazards/hazard.h"

static void need_rseq(void)
{
	if (__rseq_size == 0)
		hazard_skip("the C library has not registered rseq");
}

static NOINLINE void in_sequence(void)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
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

static const struct variant variants[] = {{"section", need_rseq, in_sequence}};
HAZARD_MAIN(variants)
