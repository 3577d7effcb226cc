/* Lets a hook use the shared memory without blocking signals. */
#include "agent/heap/unmasked.h"

#include <linux/rseq.h>

#include "agent/signal/gate.h"

#define TRIES 16

/* A forked child keeps it, as the kernel may yet read it there. */
static struct rseq_cs descriptor;

void unmasked_set_up(struct heap_tables *tables, int64_t rseq_offset)
{
	descriptor.start_ip = (uint64_t)agent_section_start;
	descriptor.post_commit_offset = (uint64_t)agent_section_end - descriptor.start_ip;
	descriptor.abort_ip = (uint64_t)arch_section_abort;
	atomic_store_explicit(&tables->rseq_offset, rseq_offset, memory_order_release);
}

struct attempt {
	struct lane *lane;
	section_step *step;
	void *context;
};

static void step_if_held(void *context)
{
	const struct attempt *attempt = context;
	if (agent_live.shared && (!attempt->lane || attempt->lane->section_thread == arch_thread_pointer()))
		attempt->step(attempt->context);
}

static bool take_over(struct lane *lane)
{
	uint64_t thread = arch_thread_pointer();
	return lane->section_thread == thread && atomic_compare_exchange_strong(&lane->section_thread, &thread, 0);
}

bool unmasked_try(const struct heap_tables *tables, struct lane *lane, section_step *step, void *context)
{
	int64_t offset = atomic_load_explicit(&tables->rseq_offset, memory_order_acquire);
	const volatile struct rseq *rseq = (struct rseq *)(arch_thread_pointer() + offset);
	if (!offset || (int32_t)rseq->cpu_id < 0)
		return true;
	offset += offsetof(struct rseq, rseq_cs);
	struct attempt attempt = {lane, step, context};
	if (lane)
		atomic_store_explicit(&lane->section_thread, arch_thread_pointer(), memory_order_relaxed);
	for (int i = 0; i < TRIES && !arch_section_run(step_if_held, &attempt, offset, &descriptor); i++)
		;
	return !lane || take_over(lane);
}

void unmasked_reclaim(void)
{
	for (uint32_t busy = lane_busy_set(); busy; busy &= busy - 1) {
		struct lane *lane = lane_at(__builtin_ctz(busy));
		if (take_over(lane)) {
			lane->is_quiet = true;
			lane_finish_commit(lane);
			lane_give_back(lane);
			gate_leave();
		}
	}
}
