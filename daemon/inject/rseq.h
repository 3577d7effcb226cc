/* Restartable sequences. One counts on being aborted when it is preempted, and the kernel will only see our pc. */
#pragma once

#include <sys/types.h>

#include "daemon/inject/arch/cpu.h"

/* Whether the kernel tells a tracer where a thread's struct rseq is. Otherwise that has to be searched for. */
bool rseq_is_reported(void);

/* If the stopped thread is inside a sequence, changes regs so that it resumes at the abort address. */
void rseq_abort(pid_t tid, int mem_fd, cpu_regs *regs);
