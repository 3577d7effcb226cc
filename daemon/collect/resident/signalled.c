/* Samples the page faults of a process that runs scripts, through signals to its agent. */
#include "daemon/collect/resident/signalled.h"

#include <signal.h>

#include "daemon/collect/sink.h"
#include "daemon/inject/trigger.h"
#include "daemon/job/job.h"
#include "daemon/perf/thread_ring.h"

/* A signal and a walk cost several times what a copy of the stack does. */
#define SAMPLES_PER_S 300
#define MAX_THREADS 256
/* Faults wait this long for their samples, which the agent may hold until the next flush. */
#define MATCH_TIMEOUT_NS (10 * NS_PER_S)
#define MAX_UNMATCHED 65536

struct signalled_thread {
	pid_t tid;
	uint32_t slot;
	int trigger_fd; /* -1 until it runs, and if it could not be opened. */
	struct perf_thread_ring *ring;
	bool is_opening;
};

/* The job that opens one thread's event. It can outlast the rest. */
struct trigger_opening {
	struct signalled_faults *faults; /* NULL once its result is no longer wanted. */
	struct target *target;
	struct signalled_thread thread;
};

struct unmatched_fault {
	uint64_t registers; /* Their wire_registers_hash(). It comes first, as the key of a table. */
	struct sampled_fault fault;
	GList link;
};

struct signalled_faults {
	const struct collector_env *env;
	GHashTable *threads; /* By tid. */
	struct trigger_opening *opening;
	bool has_stopped;
	GHashTable *unmatched; /* A set of struct unmatched_fault. */
	GQueue unmatched_by_age;
};

static void forget_fault(struct signalled_faults *faults, struct unmatched_fault *unmatched)
{
	g_queue_unlink(&faults->unmatched_by_age, &unmatched->link);
	g_hash_table_remove(faults->unmatched, unmatched);
}

static void on_record(void *context, const struct perf_record *record)
{
	struct signalled_faults *faults = context;
	const struct perf_sample *sample = &record->sample;
	if (record->kind != PERF_KIND_SAMPLE || sample->regs.known != ARCH_REGS_ALL)
		return;
	struct unmatched_fault *unmatched = g_new(struct unmatched_fault, 1);
	*unmatched = (struct unmatched_fault){
		.registers = wire_registers_hash(&sample->regs),
		.fault = {record->tid, record->time_ns, sample->remote_addr, sample->period, !sample->page_size},
		.link.data = unmatched,
	};
	/* Equal registers mean the same instruction and the same address, so only the later fault matters. */
	struct unmatched_fault *same = g_hash_table_lookup(faults->unmatched, unmatched);
	if (same)
		forget_fault(faults, same);
	if (faults->unmatched_by_age.length >= MAX_UNMATCHED)
		forget_fault(faults, faults->unmatched_by_age.head->data);
	g_hash_table_add(faults->unmatched, unmatched);
	g_queue_push_tail_link(&faults->unmatched_by_age, &unmatched->link);
}

static void read_rings(struct signalled_faults *faults)
{
	FOR_EACH_VALUE (struct signalled_thread, thread, faults->threads)
		if (thread->ring)
			perf_thread_ring_read(thread->ring, on_record, faults);
}

bool signalled_faults_match(struct signalled_faults *faults, const struct wire_sample *sample,
			    struct sampled_fault *ret)
{
	if (!g_hash_table_contains(faults->unmatched, &sample->weight))
		read_rings(faults);
	struct unmatched_fault *unmatched = g_hash_table_lookup(faults->unmatched, &sample->weight);
	if (!unmatched)
		return false;
	*ret = unmatched->fault;
	forget_fault(faults, unmatched);
	return true;
}

struct perf_event_attr signalled_faults_event(void)
{
	return perf_thread_ring_fault_event(SAMPLES_PER_S);
}

static struct error *run_opening(UNUSED struct job *job, void *context)
{
	struct trigger_opening *opening = context;
	struct signalled_thread *thread = &opening->thread;
	if (thread->tid != target_pid(opening->target))
		thread->trigger_fd =
			target_keep_fd(opening->target, trigger_open(signalled_faults_event(), thread->tid, SIGURG));
	if (thread->trigger_fd < 0)
		return error_new(ERROR_UNSUPPORTED, "it has no perf event");
	TRY(perf_thread_ring_open(thread->tid, thread->trigger_fd, &thread->ring));
	/* The number may have been given to a thread of another process. */
	struct proc_status status;
	TRY(proc_status(target_proc_fd(opening->target), thread->tid, &status));
	return target_verify(opening->target);
}

static void on_opened(void *context, struct error *failure)
{
	g_autofree struct trigger_opening *opening = context;
	CLEANUP(error_free) struct error *err = failure;
	struct signalled_faults *faults = opening->faults;
	struct signalled_thread *opened = &opening->thread;
	struct signalled_thread *thread =
		faults ? g_hash_table_lookup(faults->threads, GINT_TO_POINTER(opened->tid)) : NULL;
	target_unref(opening->target);
	if (faults)
		faults->opening = NULL;
	if (thread && thread->is_opening && !err) {
		agent_slot_set_fault_trigger(faults->env->memory, opened->slot, opened->trigger_fd);
		if (!(err = trigger_start(opened->trigger_fd))) {
			*thread = *opened;
			signalled_faults_poll(faults);
			return;
		}
	}
	/* A thread that could not get an event is left to the ring that all threads have. */
	if (thread)
		thread->is_opening = false;
	fd_close(opened->trigger_fd);
	perf_thread_ring_free(opened->ring);
}

static void open_trigger(struct signalled_faults *faults, const struct armed_thread *armed)
{
	static const struct job_calls calls = {.run = run_opening, .done = on_opened, .shares_thread = true};
	struct signalled_thread thread = {armed->tid, armed->slot, .trigger_fd = -1};
	faults->opening = g_new(struct trigger_opening, 1);
	*faults->opening = (struct trigger_opening){faults, target_ref(faults->env->target), thread};
	if (armed->tid == target_pid(faults->env->target))
		faults->opening->thread.trigger_fd = atomic_exchange(faults->env->main_fault_fd, -1);
	thread.is_opening = true;
	g_hash_table_insert(faults->threads, GINT_TO_POINTER(armed->tid), g_memdup2(&thread, sizeof(thread)));
	job_start(faults->env->event, &calls, faults->opening);
}

void signalled_faults_poll(struct signalled_faults *faults)
{
	const struct collector_env *env = faults->env;
	if (faults->has_stopped || !env->memory || !scripts_process(env->scripts))
		return;
	trigger_renew_lease();
	read_rings(faults);
	int64_t oldest_ns = clock_monotonic_ns() - MATCH_TIMEOUT_NS;
	for (struct unmatched_fault *oldest;
	     (oldest = g_queue_peek_head(&faults->unmatched_by_age)) && oldest->fault.time_ns < oldest_ns;)
		forget_fault(faults, oldest);

	g_autoptr(GArray) armed = g_array_new(FALSE, FALSE, sizeof(struct armed_thread));
	COLLECTORS_CALL(env->sink->collectors, list_armed_threads, armed);
	/* Only SIGURG is harmless if it should come when the agent has left. */
	FOR_EACH_ELEMENT (const struct armed_thread, thread, armed)
		if (thread->signal == SIGURG && !faults->opening && g_hash_table_size(faults->threads) < MAX_THREADS &&
		    !g_hash_table_contains(faults->threads, GINT_TO_POINTER(thread->tid)))
			open_trigger(faults, thread);
}

static void close_trigger(struct signalled_faults *faults, struct signalled_thread *thread)
{
	if (thread->trigger_fd < 0)
		return;
	agent_slot_set_fault_trigger(faults->env->memory, thread->slot, 0);
	trigger_close(thread->trigger_fd);
	perf_thread_ring_read(thread->ring, on_record, faults);
	perf_thread_ring_free(thread->ring);
}

void signalled_faults_stop_thread(struct signalled_faults *faults, pid_t tid)
{
	struct signalled_thread *thread = g_hash_table_lookup(faults->threads, GINT_TO_POINTER(tid));
	if (thread)
		close_trigger(faults, thread);
	g_hash_table_remove(faults->threads, GINT_TO_POINTER(tid));
}

void signalled_faults_stop(struct signalled_faults *faults)
{
	faults->has_stopped = true;
	FOR_EACH_VALUE (struct signalled_thread, thread, faults->threads)
		close_trigger(faults, thread);
	g_hash_table_remove_all(faults->threads);
}

bool signalled_faults_cover(const struct signalled_faults *faults, pid_t tid)
{
	const struct signalled_thread *thread = g_hash_table_lookup(faults->threads, GINT_TO_POINTER(tid));
	return thread && thread->trigger_fd >= 0;
}

struct signalled_faults *signalled_faults_new(const struct collector_env *env)
{
	struct signalled_faults *faults = g_new(struct signalled_faults, 1);
	*faults = (struct signalled_faults){
		.env = env,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.unmatched = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
	};
	return faults;
}

void signalled_faults_free(struct signalled_faults *faults)
{
	signalled_faults_stop(faults);
	if (faults->opening)
		faults->opening->faults = NULL;
	g_hash_table_unref(faults->threads);
	g_hash_table_unref(faults->unmatched);
	g_free(faults);
}
