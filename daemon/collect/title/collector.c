/* Notices that a process has rewritten its title, and from then on has the agent copy that with each sample. */
#include "daemon/collect/collector.h"
#include "daemon/job/job.h"
#include "daemon/target/title.h"

/* Most programs that set a title do so as they start, so a running process is checked ever less often. */
#define FIRST_INTERVAL_NS (10 * NS_PER_MS)
#define LAST_INTERVAL_NS (30 * NS_PER_S)
/* Past this age, a check must be worth its thread: the process must have used the CPU time of about one sample. */
#define YOUNG_NS (2 * NS_PER_S)
#define ENOUGH_CPU_NS (10 * NS_PER_MS)

struct title_check {
	struct title_watch *collector; /* NULL once that has finished. */
	struct target *target;
};

struct title_watch {
	const struct collector_env *env;
	struct title_check *check; /* While one runs. */
	bool has_run; /* Since the last check began. */
	int64_t next_check_ns, checked_cpu_ns;
};

static struct error *run_check(UNUSED struct job *job, void *context)
{
	title_find(((struct title_check *)context)->target);
	return NULL;
}

static void on_checked(void *context, struct error *err)
{
	g_autofree struct title_check *check = context;
	error_free(err);
	if (check->collector)
		check->collector->check = NULL;
	if (check->collector && check->collector->env->memory)
		agent_set_title_addr(check->collector->env->memory, target_title_addr(check->target));
	target_unref(check->target);
}

static void check_if_due(struct title_watch *collector, int64_t now_ns)
{
	static const struct job_calls calls = {.run = run_check, .done = on_checked, .shares_thread = true};
	const struct collector_env *env = collector->env;
	if (!collector->has_run || collector->check || now_ns < collector->next_check_ns ||
	    target_title_addr(env->target))
		return;
	collector->has_run = false;
	collector->checked_cpu_ns = env->cpu_ns;
	collector->next_check_ns = now_ns + CLAMP(now_ns - env->began_ns, FIRST_INTERVAL_NS, LAST_INTERVAL_NS);
	collector->check = g_new(struct title_check, 1);
	*collector->check = (struct title_check){collector, target_ref(env->target)};
	job_start(env->event, &calls, collector->check);
}

static void *title_start(const struct collector_env *env, int64_t now_ns)
{
	struct title_watch *collector = g_new(struct title_watch, 1);
	*collector = (struct title_watch){.env = env, .has_run = true};
	check_if_due(collector, now_ns);
	return collector;
}

static void title_poll(void *state, const struct poll_result *polled)
{
	struct title_watch *collector = state;
	const struct collector_env *env = collector->env;
	/* Under the wall clock, a process that only waits has samples too. */
	bool is_worth_it = env->options->clock == RECORD_CLOCK_WALL || polled->now_ns < env->began_ns + YOUNG_NS ||
			   polled->cpu_ns >= collector->checked_cpu_ns + ENOUGH_CPU_NS;
	collector->has_run |= polled->ran && is_worth_it;
	check_if_due(collector, polled->now_ns);
}

static void title_finish(void *state)
{
	struct title_watch *collector = state;
	if (collector->check)
		collector->check->collector = NULL;
	g_free(collector);
}

const struct collector_type title_collector = {
	.starts_early = true,
	.start = title_start,
	.poll = title_poll,
	.finish = title_finish,
};
