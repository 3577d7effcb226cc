/* The least of io_uring: submit a timeout, and wait for it. */
#pragma once

#include <linux/io_uring.h>

#include "tests/targets/hazards/hazard.h"

static int uring;
static struct io_uring_params uring_layout;
static char *uring_rings;
static struct io_uring_sqe *uring_entry;

#define URING_WORD(offset) (*(volatile uint32_t *)(uring_rings + uring_layout.offset))

static inline void uring_open(void)
{
	uring = syscall(SYS_io_uring_setup, 1, &uring_layout);
	if (uring < 0)
		hazard_skip("io_uring is not available");
	uring_rings = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, uring, IORING_OFF_SQ_RING);
	uring_entry = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, uring, IORING_OFF_SQES);
	CHECK(uring_rings != MAP_FAILED && uring_entry != MAP_FAILED);
}

static inline void uring_queue_timeout(long ns)
{
	static struct timespec timeout;
	timeout.tv_nsec = ns;
	*uring_entry = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&timeout, .len = 1};
	__atomic_fetch_add(&URING_WORD(sq_off.tail), 1, __ATOMIC_RELEASE);
}

static inline long uring_enter(unsigned submit, unsigned await)
{
	return syscall(SYS_io_uring_enter, uring, submit, await, await ? IORING_ENTER_GETEVENTS : 0, NULL, 0);
}

/* False if the timeout has not completed. */
static inline bool uring_reap(void)
{
	if (URING_WORD(cq_off.head) == URING_WORD(cq_off.tail))
		return false;
	URING_WORD(cq_off.head)++;
	return true;
}
