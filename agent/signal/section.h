/*
 * Sections: code that runs outside our own handler, yet is never resumed after one of the program's. The kernel
 * abandons it whenever the thread is signalled or preempted (rseq(2)), which spares the two system calls of blocking
 * signals. So it must be able to stop at any instruction, and may neither make a system call nor leave the agent's
 * text.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SECTION_SYMBOL __attribute__((visibility("hidden")))

typedef void section_step(void *context);

/* False if the kernel abandoned it. The offset leads from the thread pointer to its rseq_cs. */
SECTION_SYMBOL bool arch_section_run(section_step *step, void *context, int64_t offset, const void *descriptor);
/* Ends the section at once, from any depth. */
SECTION_SYMBOL _Noreturn void arch_section_leave(void);
SECTION_SYMBOL void arch_section_abort(void);

extern const char agent_section_start[] SECTION_SYMBOL, agent_section_end[] SECTION_SYMBOL;

/* If a section has done what follows this, it has done what comes before. */
static inline void section_order(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}
