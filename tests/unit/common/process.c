/* Processes are told apart by unit, name and executable. */
#include <sys/prctl.h>

#include "common/process.h"
#include "tests/unit/unit.h"

static void the_unit_is_the_first_name_below_the_slices(void **state)
{
	static const char *const cases[][2] = {
		{"0::/system.slice/nginx.service\n", "nginx.service"},
		{"0::/system.slice/system-postgresql.slice/postgresql@15-main.service/sub\n",
		 "postgresql@15-main.service"},
		{"0::/user.slice/user-1000.slice/user@1000.service/app.slice/nginx.service\n", "user@1000.service"},
		{"3:cpu:/other.service\n1:name=systemd:/system.slice/a:b.service\n0::/\n", "a:b.service"},
		{"0::/system.slice/_cpu.service\n", "cpu.service"},
		{"0::/docker/abc/nginx.service\n", "none"},
		{"0::/../../system.slice/nginx.service\n", "none"},
		{"", "none"},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *unit = process_unit_of_cgroups(cases[i][0]);
		assert_string_equal(unit ?: "none", cases[i][1]);
	}
}

static bool matches_as(const char *name, struct process_pattern pattern)
{
	prctl(PR_SET_NAME, name);
	struct process_stat stat;
	assert_true(process_stat(getpid(), &stat));
	assert_int_equal(stat.parent, getppid());
	return process_matches(&pattern, getpid(), &stat);
}

static void names_match_whole(void **state)
{
	assert_true(matches_as("a) Z 1 [b]", (struct process_pattern){.comm = "a) Z 1 [b]"}));
	assert_true(matches_as("php-fpm8.2", (struct process_pattern){.comm = "php-fpm*"}));
	assert_true(matches_as("systemd-timesyncd", (struct process_pattern){.comm = "systemd-timesyncd"}));
	assert_false(matches_as("redis", (struct process_pattern){.comm = "redis-server"}));
	assert_false(matches_as("redis-server", (struct process_pattern){.comm = "redis"}));
	assert_false(matches_as("(nginx)", (struct process_pattern){.comm = "*"}));
	assert_true(matches_as("x", (struct process_pattern){.comm = "x", .exe = "*/process"}));
	assert_false(matches_as("x", (struct process_pattern){.comm = "x", .exe = "/usr/bin/env"}));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_unit_is_the_first_name_below_the_slices),
		cmocka_unit_test(names_match_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
