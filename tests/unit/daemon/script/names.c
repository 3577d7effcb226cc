/* Which names of script frames are kept, and which are asked for again, against a runtime that is made up. */
#include <unistd.h>

#include "common/clock.h"
#include "daemon/script/names.h"
#include "daemon/script/scripts_private.h"
#include "tests/unit/unit.h"

#define LINE 7

enum answer {
	NO_NAME,
	PARTIAL_NAME,
	WHOLE_NAME,
};

static sd_event *event;
static struct scripts *scripts;
static enum answer answer;
static int questions;

static bool name_frame(UNUSED const struct script_process *process, UNUSED const uint64_t words[SCRIPT_FRAME_WORDS],
		       struct script_naming *naming)
{
	questions++;
	script_naming_add(naming, "price", "shop.js", answer == WHOLE_NAME ? LINE : 0);
	if (answer == PARTIAL_NAME)
		script_naming_mark_partial(naming);
	return answer != NO_NAME;
}

static void on_progress(UNUSED void *context)
{
}

static int set_up(UNUSED void **state)
{
	static const struct script_runtime runtime = {.name = name_frame};
	CLEANUP(fd_close) int proc_fd = -1;
	assert_ok(proc_open(getpid(), &proc_fd));
	CLEANUP(target_unref) struct target *target = target_new(getpid(), proc_fd, &(struct caller){0});
	assert_true(sd_event_new(&event) >= 0);
	scripts = scripts_new(&(struct scripts_setup){.event = event, .target = target, .progressed = on_progress});
	scripts->runtime = &runtime;
	scripts->is_open = true;
	questions = 0;
	return 0;
}

static int tear_down(UNUSED void **state)
{
	scripts_free(scripts);
	sd_event_unref(event);
	return 0;
}

/* The line that a new sample of the same frame gets if the runtime would now answer so; -1 for no name. */
static int line_of_new_sample(enum answer next)
{
	static const struct script_frame frame = {.words = {1, 2, 3, 4}};
	answer = next;
	int64_t arrived_ns = clock_monotonic_ns() + 1;
	while (!scripts_load_names(&(struct script_stack){scripts, &frame, 1, false}, arrived_ns))
		assert_true(sd_event_run(event, UINT64_MAX) >= 0);
	const struct script_name *name = scripts_name(scripts, &frame);
	return name ? (int)name->places[0].line : -1;
}

static void a_whole_name_is_kept(UNUSED void **state)
{
	assert_int_equal(line_of_new_sample(NO_NAME), -1);
	assert_int_equal(line_of_new_sample(WHOLE_NAME), LINE);
	assert_int_equal(line_of_new_sample(NO_NAME), LINE);
	assert_int_equal(questions, 2);
}

static void a_partial_name_is_used_but_asked_for_again(UNUSED void **state)
{
	assert_int_equal(line_of_new_sample(PARTIAL_NAME), 0);
	assert_int_equal(line_of_new_sample(NO_NAME), 0);
	assert_int_equal(line_of_new_sample(WHOLE_NAME), LINE);
	assert_int_equal(line_of_new_sample(PARTIAL_NAME), LINE);
}

static void a_name_that_stays_partial_stops_costing(UNUSED void **state)
{
	for (int i = 0; i < 100; i++)
		assert_int_equal(line_of_new_sample(PARTIAL_NAME), 0);
	assert_in_range(questions, 2, 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_whole_name_is_kept, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_partial_name_is_used_but_asked_for_again, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_name_that_stays_partial_stops_costing, set_up, tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
