/* Readies the calling thread for ticks, as the daemon has decided. */
#include <errno.h>

#include "agent/commands/commands.h"
#include "agent/signal/added_stacks.h"
#include "agent/signal/stack_check.h"
#include "agent/signal/timers.h"

/* Returns whether the thread is as the daemon expected when it decided. */
static bool inspect(struct agent_command *command, struct signal_stack *last_seen, uint32_t *added)
{
	stack_t current = {0};
	if (!command_check(command, "sigaltstack", SYSCALL(sigaltstack, NULL, &current)))
		return false;
	if (command->signals_to_review)
		stack_check_review_handlers(command->signals_to_review);
	*added = added_stacks_find((uint64_t)current.ss_sp);
	struct signal_setup found = {.handlers = agent_live.handlers};
	if (!*added && current.ss_size)
		*last_seen = (struct signal_stack){(uint64_t)current.ss_sp, current.ss_size};
	/* With SS_AUTODISARM, the kernel reports no stack while a handler is running on it. */
	if (!*added && (current.ss_size || command->thread_sp - last_seen->addr < last_seen->size))
		found.own_stack = *last_seen;
	const struct signal_setup *expected = &command->setup;
	command->setup_differs = found.handlers != expected->handlers ||
				 found.own_stack.addr != expected->own_stack.addr ||
				 found.own_stack.size != expected->own_stack.size;
	command->setup = found;
	return !command->setup_differs;
}

void arm_thread(struct agent_command *command)
{
	if (!command_check(command, "slot", command->slot < SHARED_MAX_THREADS ? 0 : -EINVAL))
		return;
	struct agent_thread *thread = &agent_live.threads[command->slot];
	struct shared_thread *shared = &agent_live.shared->threads[command->slot];
	timers_delete(command->slot);
	struct signal_stack last_seen =
		thread->tid == shared->ns_tid ? thread->last_seen_stack : (struct signal_stack){0};
	*thread = (struct agent_thread){
		.last_seen_stack = last_seen, .needs_signal_stack = command->needs_signal_stack, .tid = shared->ns_tid};
	agent_live.trusted_start = command->trusted_start;
	agent_live.trusted_size = command->trusted_size;
	uint32_t added = 0;
	if (!inspect(command, &thread->last_seen_stack, &added))
		return;

	if (added && !command->added_stack_size && added_stacks_release(added)) {
		SYSCALL(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
		added = 0;
	} else if (!added && command->added_stack_size) {
		long result = added_stacks_install(shared->ns_tid, command->thread_sp, command->added_stack_size,
						   command->may_map_stack, &command->mapped_stack);
		if (result < 0 && command->needs_signal_stack) {
			command_check(command, "mapping a stack for signals", result);
			return;
		}
		added = result < 0 ? 0 : result;
	}
	thread->added_stack = added;
	thread->signal_stack = added ? added_stacks_get(added) : command->setup.own_stack;
	shared->has_added_stack = added != 0;
	if (command->slot >= agent_live.thread_count)
		agent_live.thread_count = command->slot + 1;
	if (command->use_timer)
		command_check(command, "timer_create", timers_start(command->slot));
}

void arm_undo(const struct agent_command *command)
{
	uint32_t slot = command->slot % SHARED_MAX_THREADS;
	timers_delete(slot);
	added_stacks_remove_own();
	agent_live.shared->threads[slot].has_added_stack = false;
}
