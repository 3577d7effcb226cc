/* A thread can be armed again at any moment, even while a signal handler runs on the stack that profd gave it. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "daemon/inject/files.h"
#include "daemon/inject/session.h"
#include "daemon/inject/signals.h"
#include "daemon/job/thread.h"
#include "tests/unit/unit.h"

#define TABLE_BYTES (1 << 20)

static struct agent_connection conn;
static pid_t child;
static volatile struct {
	bool is_ready, wants_handler, wants_masked_handler, is_own_stack_installed;
	uint64_t rounds, handler_sp;
} * told;

/* By the time that it runs, the kernel has reset it, so nothing shows that the program has a handler. */
static void run_one_shot(UNUSED int signal)
{
	told->handler_sp = (uint64_t)__builtin_frame_address(0);
	for (stack_t stack;; told->rounds++)
		if (!sigaltstack(NULL, &stack))
			told->is_own_stack_installed = told->handler_sp - (uint64_t)stack.ss_sp < stack.ss_size;
}

static void run_child(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int signal = 1; signal < SIGRTMIN; signal++)
		sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL); /* A sanitizer may have set one. */
	told->is_ready = true;
	while (!told->wants_handler)
		told->rounds++;
	struct sigaction action = {.sa_handler = run_one_shot, .sa_flags = SA_ONSTACK | SA_RESETHAND};
	if (told->wants_masked_handler) {
		static char own_stack[32 << 10];
		sigfillset(&action.sa_mask);
		sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof(own_stack)}, NULL);
	}
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

static struct error *start_agent(UNUSED void *context)
{
	return connection_start(&conn, NULL, &(struct arm_order){0});
}

/* Holds the child at the first instruction of the handler of its next tick, or wherever it is, and arms it. */
static struct error *arm(bool is_in_tick, struct arm_order *order, uint64_t *mask)
{
	*order = (struct arm_order){.tid = child, .trigger_fd = -1};
	CLEANUP(maps_free) struct maps *maps = NULL;
	CLEANUP(tracer_free) struct tracer *tracer = NULL;
	TRY(target_read_maps(conn.target, &maps));
	TRY(tracer_new(conn.target, &tracer));
	TRY(tracer_seize(tracer, child));
	struct stop stop = {0};
	if (is_in_tick || !ptrace(PTRACE_INTERRUPT, child, 0, 0))
		stop = tracer_wait(tracer, child, clock_monotonic_ns() + 30 * NS_PER_S);
	struct tracee tracee;
	uint32_t denied;
	TRY(tracee_hold(tracer, stop, &tracee));
	TRY(session_resume(&conn, &tracee, CALLS_CORE | CALLS_SETUP, &denied));
	/* This program imports sigaltstack, and would otherwise get no stack. */
	conn.program.switches_stacks = true;
	session_arm(&conn, &tracee, maps, denied, order);
	*mask = tracee.saved_mask;
	return tracee_release(&tracee);
}

static void arm_outside_ticks(void)
{
	struct arm_order order = {0};
	for (uint64_t mask; order.result != ARM_DONE; assert_null(order.refusal)) {
		connection_renew_lease(&conn);
		assert_ok(arm(false, &order, &mask));
	}
}

static int start_child(UNUSED void **state)
{
	alarm(60);
	told = mmap(NULL, sizeof(*told), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (!(child = fork()))
		run_child();
	while (!told->is_ready)
		g_usleep(1000);
	CLEANUP(fd_close) int proc_fd = -1;
	assert_ok(proc_open(child, &proc_fd));
	conn = CONNECTION_EMPTY;
	conn.target = target_new(child, proc_fd, &(struct caller){getuid(), getgid()});
	conn.period_ns = 4 * NS_PER_MS;
	conn.table_file_size = TABLE_BYTES;
	assert_ok(files_new_memfd("tables", TABLE_BYTES, &conn.common_table_file_fd));
	assert_ok(thread_run("start", start_agent, NULL));
	agent_set_slot_count(conn.memory, 1);
	arm_outside_ticks();
	assert_true(agent_slot_status(conn.memory, 0).has_added_stack);
	return 0;
}

static int end_child(UNUSED void **state)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	struct target *target = conn.target;
	close(conn.common_table_file_fd);
	connection_clear(&conn);
	target_unref(target);
	return 0;
}

static void no_tick_is_let_into_a_tick(UNUSED void **state)
{
	struct arm_order order;
	uint64_t mask = 0;
	assert_ok(arm(true, &order, &mask));
	assert_true(mask & SIGNAL_BIT(conn.signal));
	assert_int_equal(order.result, ARM_LATER);
}

static void no_tick_is_let_into_a_handler_that_blocks_it(UNUSED void **state)
{
	told->wants_masked_handler = true;
	told->wants_handler = true;
	while (!told->handler_sp)
		g_usleep(1000);
	for (int i = 0; i < 6; i++) {
		struct arm_order order;
		uint64_t mask = 0;
		assert_ok(arm(false, &order, &mask));
		assert_true(mask & SIGNAL_BIT(conn.signal));
		assert_int_equal(order.result, ARM_LATER);
		error_free(order.refusal);
	}
}

static void the_stack_that_a_handler_is_on_is_not_installed_again(UNUSED void **state)
{
	told->wants_handler = true;
	while (!told->handler_sp)
		g_usleep(1000);
	arm_outside_ticks();
	for (uint64_t before = told->rounds; told->rounds < before + 2;)
		g_usleep(1000);
	assert_false(told->is_own_stack_installed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(no_tick_is_let_into_a_tick, start_child, end_child),
		cmocka_unit_test_setup_teardown(no_tick_is_let_into_a_handler_that_blocks_it, start_child, end_child),
		cmocka_unit_test_setup_teardown(the_stack_that_a_handler_is_on_is_not_installed_again, start_child,
						end_child),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
