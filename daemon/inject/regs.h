/* Reads and writes a stopped thread's registers. Each fails only if the thread has been killed. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "daemon/inject/arch/cpu.h"

/* A 32-bit thread has a smaller set, and gives false too, with errno 0. */
static inline bool regs_get(pid_t tid, cpu_regs *regs)
{
	struct iovec piece = {regs, sizeof(*regs)};
	errno = 0;
	return !ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &piece) && piece.iov_len == sizeof(*regs);
}

static inline bool regs_set(pid_t tid, const cpu_regs *regs)
{
	struct iovec piece = {(void *)regs, sizeof(*regs)};
	return !ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &piece);
}
