/*
 * Copies the registers and the stack of every thread. Each is stopped on its own, for as long as the copy takes, and
 * only if that cannot show: one in a call that a stop would cut short or prolong is read from outside instead.
 */
#include "daemon/dump/capture.h"

#include <fcntl.h>

#include "common/clock.h"
#include "daemon/inject/image.h"
#include "daemon/inject/pick.h"
#include "daemon/script/thread_names.h"
#include "daemon/target/arch/arch.h"
#include "daemon/unwind/ptrace_regs.h"

#define MAX_STACK (8 << 20)
#define MAX_TOTAL (128 << 20)
#define TIMEOUT_NS (20 * NS_PER_S)
#define ATTEMPTS 3
#define WAITING_ATTEMPTS 30
#define AGENT_ATTEMPTS 20
#define AGENT_PAUSE_US 1000

struct capture {
	struct tracer *tracer;
	int proc_fd;
	struct target *target;
	struct scripts *scripts;
	size_t max_stack;
	int64_t deadline_ns;
	uint64_t agent_addr; /* 0 if the process has no agent. */
};

static void clear_captured(void *data)
{
	struct captured *thread = data;
	g_clear_pointer(&thread->stack, g_bytes_unref);
	g_clear_pointer(&thread->script, script_snapshot_unref);
	g_free(thread->failure);
}

static void copy_stack(const struct capture *capture, struct captured *thread)
{
	g_clear_pointer(&thread->stack, g_bytes_unref);
	thread->stack = target_copy_stack(capture->target, thread->tid, thread->regs.value[ARCH_REG_SP],
					  capture->max_stack, &thread->stack_addr);
	script_snapshot_unref(thread->script);
	thread->script = scripts_read_still_thread(capture->scripts, thread->tid);
}

static struct error *read_stopped(const struct capture *capture, struct captured *thread, bool is_running)
{
	if (clock_monotonic_ns() > capture->deadline_ns)
		return error_new(ERROR_BUSY, "there was no time left to stop it");
	struct pick pick = {.tids = &thread->tid, .tid_count = 1, .only_at_once = !is_running};
	struct stop stop;
	TRY(pick_stop(capture->tracer, &pick, &stop));
	/*
	 * Holding the thread delivers its signal, and leaves it at the start of the handler with its stack unchanged.
	 * For a thread that is always in long system calls, that would be our handler each time.
	 */
	bool has_regs = stop.kind == STOP_SIGNAL && ptrace_regs_read(thread->tid, &thread->regs);
	struct tracee tracee;
	TRY(tracee_hold(capture->tracer, stop, &tracee));
	struct error *err = access_check_thread(target_caller(capture->target), capture->proc_fd, thread->tid);
	if (!err && !has_regs && !ptrace_regs_read(thread->tid, &thread->regs))
		err = error_new(ERROR_GONE, "the thread has ended");
	if (!err)
		copy_stack(capture, thread);
	return tracee_finish(&tracee, err);
}

/* Under a seccomp filter, even the call that resumes a sleep may be forbidden. */
static bool stop_cannot_show(const struct capture *capture, pid_t tid, const struct thread_state *state)
{
	if (!strcmp(state->state, "disk") || cpu_stop_risk(&state->call) != RISK_NONE)
		return false;
	struct proc_status status;
	CLEANUP(error_free) struct error *err = proc_status(capture->proc_fd, tid, &status);
	return !err && !status.seccomp_mode;
}

/* ERROR_BUSY if it moved on while it was being read. */
static struct error *read_once(const struct capture *capture, struct captured *thread)
{
	CLEANUP(fd_close) int schedule_fd = proc_open_file(capture->proc_fd, thread->tid, "schedstat", O_RDONLY);
	struct schedstat before = {0}, after = {0};
	struct thread_state state;
	schedstat_read(schedule_fd, &before);
	CLEANUP(fd_close) int stat_fd = proc_open_file(capture->proc_fd, thread->tid, "stat", O_RDONLY);
	TRY(thread_state_read(capture->proc_fd, thread->tid, stat_fd, &state));
	g_strlcpy(thread->name, state.name, sizeof(thread->name));
	thread->state = state.state ?: "running";
	if (!state.state)
		return read_stopped(capture, thread, true);
	if (stop_cannot_show(capture, thread->tid, &state)) {
		/* Perhaps a debugger has it; from outside it shows all but the frame pointer. */
		CLEANUP(error_free) struct error *err = read_stopped(capture, thread, false);
		if (!err)
			return NULL;
	}
	thread->regs = arch_regs_of_call(&state.call);
	copy_stack(capture, thread);
	if (!schedstat_read(schedule_fd, &after))
		return error_new(ERROR_GONE, "the thread has ended");
	return schedstat_has_moved(&before, &after) ? error_new(ERROR_BUSY, "it did not keep still") : NULL;
}

static bool is_in_agent(const struct capture *capture, const struct captured *thread)
{
	return capture->agent_addr && thread->regs.value[ARCH_REG_PC] - capture->agent_addr < image_get()->size;
}

/* A thread that wakes often spoils many attempts. They are quick while it waits, and it cannot notice them. */
static int attempts_for(const struct capture *capture, const struct captured *thread)
{
	bool is_waiting = thread->state && strcmp(thread->state, "running") != 0;
	return is_waiting && clock_monotonic_ns() < capture->deadline_ns ? WAITING_ATTEMPTS : ATTEMPTS;
}

static struct error *read_patiently(const struct capture *capture, struct captured *thread)
{
	struct error *err = read_once(capture, thread);
	for (int attempt = 1; err && error_kind(err) == ERROR_BUSY && attempt < attempts_for(capture, thread);
	     attempt++) {
		error_free(err);
		err = read_once(capture, thread);
	}
	return err;
}

static struct error *read_thread(const struct capture *capture, struct captured *thread)
{
	struct error *err = read_patiently(capture, thread);
	/* A thread is often preempted in our handler, which wakes the daemon. No stack can be unwound from there. */
	for (int attempt = 1; !err && is_in_agent(capture, thread); attempt++) {
		g_usleep(attempt * AGENT_PAUSE_US);
		err = attempt < AGENT_ATTEMPTS ? read_patiently(capture, thread)
					       : error_new(ERROR_BUSY, "it stayed inside profd's agent");
	}
	return err;
}

static void take_script_names(const struct scripts *scripts, GArray *threads)
{
	g_autoptr(GHashTable) names = scripts_read_thread_names(scripts);
	for (size_t i = 0; g_hash_table_size(names) && i < threads->len; i++) {
		struct captured *thread = &g_array_index(threads, struct captured, i);
		const char *name = g_hash_table_lookup(names, GINT_TO_POINTER(scripts_ns_tid(scripts, thread->tid)));
		if (name)
			g_strlcpy(thread->name, name, sizeof(thread->name));
	}
}

struct error *capture_threads(struct target *target, struct scripts *scripts, GArray **ret)
{
	int proc_fd = target_proc_fd(target);
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	TRY(tracer_new(target, &tracer));
	CLEANUP(maps_free) struct maps *maps = NULL;
	TRY(target_read_maps(target, &maps));
	g_autoptr(GArray) tids = proc_list_threads(proc_fd),
			  threads = g_array_new(FALSE, FALSE, sizeof(struct captured));
	g_array_set_clear_func(threads, clear_captured);
	struct capture capture = {tracer,
				  proc_fd,
				  target,
				  scripts,
				  MIN(MAX_STACK, MAX_TOTAL / MAX(tids->len, 1)),
				  clock_monotonic_ns() + TIMEOUT_NS,
				  image_find(maps)};
	for (size_t i = 0; i < tids->len; i++) {
		tracer_let_all_go(tracer);
		struct captured thread = {.tid = g_array_index(tids, pid_t, i)};
		CLEANUP(error_free) struct error *err = read_thread(&capture, &thread);
		if (err)
			clear_captured(&thread);
		if (err && error_kind(err) == ERROR_GONE)
			continue;
		if (err && (!thread.state || error_kind(err) == ERROR_UNSUPPORTED))
			return TAKE(err);
		if (err) {
			thread.regs.known = 0;
			thread.failure = g_strdup(error_message(err));
		}
		g_array_append_val(threads, thread);
	}
	if (!threads->len)
		return error_new(ERROR_GONE, "it has exited");
	tracer_let_all_go(tracer);
	take_script_names(scripts, threads);
	/* What was read from outside is the caller's to see only if the process has not gained privileges meanwhile. */
	TRY(target_verify(target));
	*ret = TAKE(threads);
	return NULL;
}
