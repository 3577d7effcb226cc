/* Looks at one thread from outside, which it cannot notice. This can wait on the target: keep it off the event loop. */
#pragma once

#include "agent/arch/regs.h"
#include "daemon/proc/proc.h"
#include "daemon/wait/ledger.h"

#define LOOK_MAX_STACK (256 << 10)

struct look {
	char name[64];
	/* Why it waits, as samples.state gives it; NULL if it is running or runnable. A string that lasts for ever. */
	const char *state;
	struct proc_call call;
};

/* stat_fd is its stat file, or -1 with errno set. ERROR_GONE also for a thread that has ended but is still listed. */
MUST_USE struct error *look_at_thread(int proc_fd, pid_t tid, int stat_fd, struct look *ret);
/* Reads an open schedstat file; false if the thread has ended. What was seen holds only if this has not moved since. */
bool look_at_schedule(int fd, struct schedule *ret);

/* Reads memory up to the first page that the thread itself could not read, and returns how much. */
size_t look_at_memory(pid_t tid, uint64_t remote_addr, void *to, size_t size);
/* The stack from the red zone up, to its end or for max_size bytes. */
GBytes *look_at_stack(pid_t tid, uint64_t sp, size_t max_size, uint64_t *remote_addr);
