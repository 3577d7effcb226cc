/* A stream must go on when one of its rings shows no more records. */
#include "daemon/perf/stream.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "daemon/target/maps.h"
#include "tests/unit/unit.h"

static struct perf_stream *stream;
static struct perf_events *events;
static sd_event *loop;
static unsigned ring_count, losses, cpu_times;

static void on_record(UNUSED void *context, const struct perf_record *record)
{
	losses += record->kind == PERF_KIND_LOST && record->lost.are_task_records;
	cpu_times += record->kind == PERF_KIND_CPU_TIME;
}

static void connect_events(UNUSED void *context)
{
	assert_null(perf_stream_connect(stream, events));
}

static void run_a_child(void)
{
	pid_t child = fork();
	if (!child)
		_exit(0);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

/* Returns how many records of a child's CPU time come. */
static unsigned count_exit_records(void)
{
	cpu_times = 0;
	run_a_child();
	perf_stream_read(stream);
	return cpu_times;
}

static void open_stream(void)
{
	CLEANUP(error_free) struct error *forbidden = perf_events_check(false);
	if (forbidden) {
		print_message("SKIP: %s\n", error_message(forbidden));
		skip();
	}
	struct perf_scope self = {.tids = &(pid_t){getpid()}, .tid_count = 1, .inherit = true};
	assert_null(perf_events_open(&(struct perf_event_spec){.source = PERF_SOURCE_TASKS}, &self, &events));
	ring_count = perf_events_descriptors(events)->len;
	if (ring_count < 2) {
		print_message("SKIP: it takes two CPUs to stall a ring\n");
		skip();
	}
	assert_true(sd_event_new(&loop) >= 0);
	struct perf_stream_setup setup = {.event = loop, .record = on_record, .reconnect = connect_events};
	assert_null(perf_stream_new(&setup, &stream));
	connect_events(NULL);
	perf_events_enable(events, true);
	losses = 0;
	alarm(60);
}

static int close_stream(UNUSED void **state)
{
	perf_events_close(TAKE(events));
	perf_stream_free(TAKE(stream));
	sd_event_unref(TAKE(loop));
	return 0;
}

/* Sets the head of that many rings to so many bytes past the tail. The kernel corrects it with its next record. */
static void show_only(unsigned rings, size_t bytes)
{
	char *text;
	CLEANUP(maps_free) struct maps *maps = NULL;
	assert_true(g_file_get_contents("/proc/self/maps", &text, NULL, NULL));
	assert_null(maps_parse(text, &maps));
	for (size_t i = 0; i < maps->count && rings; i++) {
		if (!strstr(maps->mappings[i].path, "[perf_event]"))
			continue;
		struct perf_event_mmap_page *control = (void *)maps->mappings[i].start;
		control->data_head = control->data_tail + bytes;
		rings--;
	}
	assert_int_equal(rings, 0);
}

static void read_until_losses(unsigned count)
{
	for (; losses < count; g_usleep(1000))
		perf_stream_read(stream);
}

static void a_ring_that_falls_behind_another_is_replaced(UNUSED void **state)
{
	open_stream();
	for (int i = 0; i < 20; i++, g_usleep(10000))
		assert_int_equal(count_exit_records(), ring_count);
	assert_int_equal(losses, 0);

	int fd = g_array_index(perf_events_descriptors(events), struct perf_descriptor, 0).fd;
	assert_int_equal(ioctl(fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1), 0);
	while (!losses)
		assert_int_equal(count_exit_records(), ring_count - 1);
	assert_int_equal(count_exit_records(), ring_count);
	assert_int_equal(losses, 1);
}

static void rings_that_all_stall_at_the_last_exit_are_replaced(UNUSED void **state)
{
	open_stream();
	run_a_child();
	show_only(ring_count, 0);
	read_until_losses(ring_count);
	assert_int_equal(count_exit_records(), ring_count);
}

static void a_quiet_ring_that_has_wrapped_around_is_kept(UNUSED void **state)
{
	open_stream();
	for (int round = 0; round < 5; round++) {
		for (int i = 0; i < 300; i++)
			count_exit_records();
		for (int i = 0; i < 6; i++, g_usleep(15000))
			perf_stream_read(stream);
	}
	assert_int_equal(losses, 0);
}

static void a_damaged_record_is_reported_as_a_loss(UNUSED void **state)
{
	open_stream();
	run_a_child();
	show_only(1, sizeof(struct perf_event_header));
	perf_stream_read(stream);
	assert_int_equal(losses, 1);
}

static void a_ring_that_cannot_be_replaced_is_tried_again(UNUSED void **state)
{
	open_stream();
	run_a_child();
	show_only(1, 0);
	struct rlimit limit;
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
	read_until_losses(1);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	read_until_losses(2);
	assert_int_equal(count_exit_records(), ring_count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_ring_that_falls_behind_another_is_replaced, close_stream),
		cmocka_unit_test_teardown(rings_that_all_stall_at_the_last_exit_are_replaced, close_stream),
		cmocka_unit_test_teardown(a_quiet_ring_that_has_wrapped_around_is_kept, close_stream),
		cmocka_unit_test_teardown(a_damaged_record_is_reported_as_a_loss, close_stream),
		cmocka_unit_test_teardown(a_ring_that_cannot_be_replaced_is_tried_again, close_stream),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
