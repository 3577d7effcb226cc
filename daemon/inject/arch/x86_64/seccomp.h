/* Seccomp on x86-64. */
#pragma once

#include <linux/audit.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

#define ARCH_SECCOMP_AUDIT AUDIT_ARCH_X86_64

static inline bool arch_seccomp_skip_call(pid_t tid)
{
	return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.orig_rax), -1L) == 0;
}
