/*
 * The alternate signal stacks that the agent gives to threads that have none.
 *
 * A handler that the program installs later with SA_ONSTACK runs on them too. So each is as large as its thread's own
 * stack, and has SS_AUTODISARM, which lets a handler switch to another context. None is ever unmapped, or given to
 * another thread while its owner lives, since a signal frame or a copy that the program has read can install it again.
 */
#include "agent/signal/added_stacks.h"

#include <errno.h>
#include <sys/mman.h>

#include "agent/signal/disposition.h"
#include "agent/signal/timers.h"

#define KERNEL_SS_AUTODISARM ((int)(1U << 31))
#define GUARD_BYTES ARCH_PAGE_SIZE
/* Owners checked before a new stack is mapped. They are checked in turn, so few stacks lie unused. */
#define OWNERS_CHECKED 6
/* A thread loses its stack each time that a handler on it leaves by longjmp. */
#define MAX_STACKS_PER_THREAD 4

struct added_stack {
	uint64_t addr;
	uint32_t size;
	int32_t owner;
	uint32_t forks; /* An ancestor's stack may be the one that our main thread inherited. */
	bool is_released;
};

static uint32_t stack_count, next_to_check;
static struct added_stack stacks[SHARED_MAX_THREADS];

SIGNAL_SAFE uint32_t added_stacks_find(uint64_t addr)
{
	for (uint32_t i = 0; i < stack_count; i++)
		if (stacks[i].addr == addr)
			return i + 1;
	return 0;
}

SIGNAL_SAFE struct signal_stack added_stacks_get(uint32_t number)
{
	return (struct signal_stack){stacks[number - 1].addr, stacks[number - 1].size};
}

static bool thread_has_ended(int tid)
{
	struct timespec time;
	return SYSCALL(clock_gettime, timers_thread_clock(tid, 0), &time) == -EINVAL;
}

static struct added_stack *find_unused(int tid, uint64_t sp, uint64_t size, uint32_t *lost_count)
{
	/* Without a handler of the program's that could have left a frame there, a stack that it lost is unused. */
	bool may_reuse_lost = !(agent_live.handlers & HANDLERS_ANY);
	for (struct added_stack *stack = stacks; stack < stacks + stack_count; stack++) {
		if (stack->forks != agent_live.forks || stack->owner != tid)
			continue;
		/* While a handler runs on it, the kernel reports it as lost. */
		if (stack->size >= size && (stack->is_released || may_reuse_lost) && sp - stack->addr >= stack->size)
			return stack;
		*lost_count += !stack->is_released;
	}
	for (uint32_t checked = 0, i = 0; checked < OWNERS_CHECKED && i < stack_count; i++) {
		struct added_stack *stack = &stacks[next_to_check++ % stack_count];
		if (stack->forks != agent_live.forks || stack->size < size)
			continue;
		if (thread_has_ended(stack->owner))
			return stack;
		checked++;
	}
	return NULL;
}

/* The guard above keeps the kernel from merging it with a neighbour, and so from giving its top a huge page. */
static long map_guarded(uint64_t size)
{
	long addr = SYSCALL(mmap, NULL, size + 2 * GUARD_BYTES, PROT_NONE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (addr < 0)
		return addr;
	long result = SYSCALL(mprotect, addr + GUARD_BYTES, size, PROT_READ | PROT_WRITE);
	if (result)
		SYSCALL(munmap, addr, size + 2 * GUARD_BYTES);
	return result ?: addr + (long)GUARD_BYTES;
}

long added_stacks_install(int tid, uint64_t sp, uint64_t size, bool may_map, uint32_t *mapped)
{
	uint32_t lost_count = 0;
	struct added_stack *stack = find_unused(tid, sp, size, &lost_count);
	if (!stack) {
		if (!may_map || lost_count >= MAX_STACKS_PER_THREAD || stack_count == SHARED_MAX_THREADS)
			return -ENOMEM;
		long addr = map_guarded(size);
		if (addr < 0)
			return addr;
		stack = &stacks[stack_count++];
		*stack = (struct added_stack){.addr = addr, .size = size, .forks = agent_live.forks};
		*mapped = true;
	}
	stack->owner = tid;
	stack->is_released = false;
	stack_t setting = {.ss_sp = (void *)stack->addr, .ss_flags = KERNEL_SS_AUTODISARM, .ss_size = stack->size};
	return SYSCALL(sigaltstack, &setting, NULL) ?: stack - stacks + 1;
}

SIGNAL_SAFE bool added_stacks_release(uint32_t number)
{
	/* Go, Rust and the sanitizers rely on an alternate stack that they find in place, and all catch SIGSEGV there.
	 */
	if (disposition_is_on_stack(SIGSEGV))
		return false;
	stacks[number - 1].is_released = true;
	return true;
}

void added_stacks_remove_own(void)
{
	stack_t current = {0};
	uint32_t number =
		stack_count && !SYSCALL(sigaltstack, NULL, &current) ? added_stacks_find((uint64_t)current.ss_sp) : 0;
	if (number && added_stacks_release(number))
		SYSCALL(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
}
