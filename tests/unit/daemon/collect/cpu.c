/* The CPU collector, on a fake clock. */
#include "tests/unit/daemon/collect/fake.h"

#define PERIOD_NS (10 * NS_PER_MS)
#define OPTIONS ((struct record_options){.hz = 100})

static pid_t late_tid, last_armed;

void connection_arm(struct agent_connection *conn, struct arm_order *orders, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		orders[i].result = ARM_DONE;
		last_armed = orders[i].tid;
	}
}

/* This process is not really sampled: it must seem to catch the signal, and its main thread to use no CPU time. */
struct error *proc_vitals(int status_fd, struct proc_vitals *ret)
{
	*ret = (struct proc_vitals){.threads = 1, .caught = SIGNAL_BIT(SIGURG)};
	return NULL;
}

int64_t proc_runtime_ns(int dir_fd, pid_t tid)
{
	return tid == late_tid ? 2 * NS_PER_MS : 0;
}

static void poll_and_finish_jobs(int64_t after_ns, int64_t used_ns)
{
	fake_poll(after_ns, used_ns);
	while (fake.job)
		fake_finish_job();
}

static void stored_time_adds_up_and_is_never_ahead(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	fake_start(&cpu_collector, OPTIONS);
	int late_ticks = 0;
	for (int flush = 0; flush < 40; flush++) {
		/* Some ticks arrive only after the next flush, and some time has none. */
		int ticks = g_rand_int_range(random, 0, 50), now = g_rand_int_range(random, 0, ticks + 1);
		poll_and_finish_jobs(FLUSH_INTERVAL_NS, ticks * PERIOD_NS + g_rand_int_range(random, 0, 3 * PERIOD_NS));
		for (int i = 0; i < late_ticks + now; i++)
			fake_sample(WIRE_TICK, PERIOD_NS, NULL);
		late_ticks = ticks - now;
		fake.ingest_is_behind = late_ticks;
		CALL(flush, FLUSH_PERIODIC, fake.now_ns);
		assert_true(fake_stored_weight() + late_ticks * PERIOD_NS <= fake.env.cpu_ns);
	}
	assert_false(fake.has_failed);
	fake_finish();
	assert_int_equal(fake_stored_weight(), fake.env.cpu_ns);
}

static void a_long_system_call_counts_once(void **state)
{
	for (int flushes = 1; flushes <= 6; flushes++) {
		fake_start(&cpu_collector, OPTIONS);
		for (int call = 0; call < 3; call++) {
			for (int i = 0; i < flushes; i++) {
				poll_and_finish_jobs(FLUSH_INTERVAL_NS, FLUSH_INTERVAL_NS);
				CALL(flush, FLUSH_PERIODIC, fake.now_ns);
			}
			fake_sample(WIRE_TICK, flushes * FLUSH_INTERVAL_NS, NULL);
			assert_int_equal(fake_stored_weight(), fake.env.cpu_ns);
		}
		fake_finish();
		assert_int_equal(fake_stored_weight(), fake.env.cpu_ns);
	}
}

/* That time had no ticks, or had ticks that were dropped. */
static void a_late_tick_keeps_its_weight_beside_time_without_samples(void **state)
{
	for (int is_dropped = 0; is_dropped <= 1; is_dropped++) {
		fake_start(&cpu_collector, OPTIONS);
		struct shared *shared = fake.env.memory->shared;
		for (int i = 0; i < 3; i++) {
			poll_and_finish_jobs(FLUSH_INTERVAL_NS, NS_PER_S);
			shared->ticked_ns += is_dropped * NS_PER_S;
			CALL(flush, FLUSH_PERIODIC, fake.now_ns);
		}
		int64_t before_ns = fake_stored_weight();
		assert_true(before_ns > NS_PER_S);
		poll_and_finish_jobs(NS_PER_S, NS_PER_S);
		shared->ticked_ns += NS_PER_S;
		fake_sample(WIRE_TICK, NS_PER_S, NULL);
		assert_int_equal(fake_stored_weight() - before_ns, NS_PER_S);
		fake_finish();
	}
}

static void a_long_system_call_counts_once_while_other_ticks_are_on_their_way(void **state)
{
	const int64_t call_ns = 4 * FLUSH_INTERVAL_NS;
	fake_start(&cpu_collector, OPTIONS);
	for (int i = 0; i < 4; i++) {
		poll_and_finish_jobs(FLUSH_INTERVAL_NS, FLUSH_INTERVAL_NS);
		CALL(flush, FLUSH_PERIODIC, fake.now_ns);
	}
	poll_and_finish_jobs(NS_PER_S, NS_PER_S);
	fake.env.memory->shared->ticked_ns = call_ns + NS_PER_S;
	fake_sample(WIRE_TICK, call_ns, NULL);
	assert_int_equal(fake_stored_weight(), call_ns);
	fake_finish();
}

static void impossible_weights_end_the_recording(void **state)
{
	static const uint64_t weights[] = {0, PERIOD_NS - 1, INT64_MAX, UINT64_MAX};
	for (size_t i = 0; i < G_N_ELEMENTS(weights); i++) {
		fake_start(&cpu_collector, OPTIONS);
		fake_sample(WIRE_TICK, weights[i], NULL);
		assert_true(fake.has_failed);
		assert_int_equal(fake.sample_count, 0);
		fake_finish();
	}
}

static void polling_slows_down_and_the_grace_period_ends(void **state)
{
	fake_start(&cpu_collector, OPTIONS);
	poll_and_finish_jobs(0, 0);
	assert_int_equal(CALL(poll_rate, fake.now_ns), POLL_FAST);
	poll_and_finish_jobs(2 * NS_PER_S - 1, 0);
	assert_false(agent_allowed(fake.env.memory) & ALLOW_PROBE);
	assert_int_equal(CALL(poll_rate, fake.now_ns), POLL_NORMAL);
	poll_and_finish_jobs(1, 0);
	assert_true(agent_allowed(fake.env.memory) & ALLOW_PROBE);
	assert_int_equal(CALL(poll_rate, fake.now_ns + FAST_POLLING_NS), POLL_ON_ACTIVITY);
	fake_finish();
}

static struct error *run_other_command(struct agent_connection *conn, struct job *job, void *context)
{
	return NULL;
}

static void on_other_command(void *context, struct error *err, int64_t now_ns)
{
}

static GAsyncQueue *to_thread, *from_thread;

static void *wait_for_test(void *unused)
{
	g_async_queue_push(from_thread, GINT_TO_POINTER(gettid()));
	return g_async_queue_pop(to_thread);
}

static void a_new_thread_waits_for_the_command_that_has_the_connection(void **state)
{
	static const struct command_calls other = {.run = run_other_command, .done = on_other_command};
	fake_start(&cpu_collector, OPTIONS);
	poll_and_finish_jobs(0, 0);
	to_thread = g_async_queue_new();
	from_thread = g_async_queue_new();
	GThread *thread = g_thread_new("late", wait_for_test, NULL);
	late_tid = GPOINTER_TO_INT(g_async_queue_pop(from_thread));

	command_queue_push(fake.env.commands, &other, NULL);
	command_queue_run(fake.env.commands);
	assert_null(command_queue_borrow(fake.env.commands));
	g_autofree struct agent_connection *before = g_memdup2(&fake.conn, sizeof(fake.conn));
	fake.env.is_go = true;
	fake_poll(100 * NS_PER_MS, 100 * NS_PER_MS);
	assert_memory_equal(before, &fake.conn, sizeof(fake.conn));

	fake_finish_job();
	assert_int_not_equal(last_armed, late_tid);
	fake_finish_job();
	assert_int_equal(last_armed, late_tid);
	poll_and_finish_jobs(0, 0);
	assert_true(fake.conn.is_go);
	g_async_queue_push(to_thread, thread);
	g_thread_join(thread);
	fake_finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stored_time_adds_up_and_is_never_ahead),
		cmocka_unit_test(a_long_system_call_counts_once),
		cmocka_unit_test(a_late_tick_keeps_its_weight_beside_time_without_samples),
		cmocka_unit_test(a_long_system_call_counts_once_while_other_ticks_are_on_their_way),
		cmocka_unit_test(impossible_weights_end_the_recording),
		cmocka_unit_test(polling_slows_down_and_the_grace_period_ends),
		cmocka_unit_test(a_new_thread_waits_for_the_command_that_has_the_connection),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
