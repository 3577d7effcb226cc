/* What a port supplies to the sandbox: the calling convention whose system call numbers the filter lists. */
#pragma once

#include <linux/audit.h>

#if defined(__x86_64__)
#define SANDBOX_AUDIT_ARCH AUDIT_ARCH_X86_64
#endif
