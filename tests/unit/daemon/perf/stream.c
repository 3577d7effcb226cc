/* A stream must go on when one of its rings shows no more records. */
#include "daemon/perf/stream.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "tests/unit/unit.h"

static struct perf_stream *stream;
static struct perf_events *events;
static unsigned losses, cpu_times;

static void on_record(UNUSED void *context, const struct perf_record *record)
{
	losses += record->kind == PERF_KIND_LOST && record->lost.are_task_records;
	cpu_times += record->kind == PERF_KIND_CPU_TIME;
}

static void connect_events(UNUSED void *context)
{
	assert_null(perf_stream_connect(stream, events));
}

/* Returns how many records of its CPU time have come. */
static unsigned run_a_child(void)
{
	cpu_times = 0;
	pid_t child = fork();
	if (!child)
		_exit(0);
	assert_int_equal(waitpid(child, NULL, 0), child);
	perf_stream_read(stream);
	return cpu_times;
}

static void a_stalled_ring_is_replaced(UNUSED void **state)
{
	CLEANUP(error_free) struct error *forbidden = perf_events_check(false);
	if (forbidden) {
		print_message("SKIP: %s\n", error_message(forbidden));
		skip();
	}
	struct perf_scope self = {.tids = &(pid_t){getpid()}, .tid_count = 1, .inherit = true};
	assert_null(perf_events_open(&(struct perf_event_spec){.source = PERF_SOURCE_TASKS}, &self, &events));
	const GArray *descriptors = perf_events_descriptors(events);
	if (descriptors->len < 2) {
		print_message("SKIP: it takes two CPUs to stall a ring\n");
		skip();
	}
	struct perf_stream_setup setup = {.record = on_record, .reconnect = connect_events};
	assert_true(sd_event_new(&setup.event) >= 0);
	assert_null(perf_stream_new(&setup, &stream));
	connect_events(NULL);
	perf_events_enable(events, true);
	for (int i = 0; i < 20; i++, g_usleep(10000))
		assert_int_equal(run_a_child(), descriptors->len);
	assert_int_equal(losses, 0);

	assert_int_equal(
		ioctl(g_array_index(descriptors, struct perf_descriptor, 0).fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1), 0);
	alarm(60);
	while (!losses)
		assert_int_equal(run_a_child(), descriptors->len - 1);
	assert_int_equal(run_a_child(), descriptors->len);
	assert_int_equal(losses, 1);
	perf_events_close(events);
	perf_stream_free(stream);
	sd_event_unref(setup.event);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(a_stalled_ring_is_replaced)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
