/* Times, durations and sizes are read as people mean them, in any zone. */
#include "common/when.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>

#include "common/clock.h"
#include "tests/unit/unit.h"

/* Thursday 2026-12-24 09:00:00 UTC */
#define NOW_S INT64_C(1798102800)
#define HOUR 3600

static void set_zone(const char *zone)
{
	setenv("TZ", zone, 1);
	tzset();
}

static void assert_time(const char *text, int64_t now_s, int64_t expected_s)
{
	int64_t ns = 0;
	assert_ok(when_parse(text, now_s * NS_PER_S, &ns));
	if (ns != expected_s * NS_PER_S)
		fail_msg("'%s' in %s is off by %" PRId64 " s", text, getenv("TZ"), ns / NS_PER_S - expected_s);
}

static void reads_every_spelling(void **state)
{
	static const struct {
		const char *text;
		int64_t ago_s;
	} cases[] = {
		{"now", 0},
		{"10:00", 0},
		{"03:00", 7 * HOUR},
		{" 3:00:30\r\n", 7 * HOUR - 30},
		{"23:00", 11 * HOUR},
		{"3am", 7 * HOUR},
		{"11:00 PM", 11 * HOUR},
		{"12am", 10 * HOUR},
		{"03:00 UTC", 6 * HOUR},
		{"today", 10 * HOUR},
		{"Yesterday", 34 * HOUR},
		{"yesterday 03:00", 31 * HOUR},
		{"yesterday at 3pm", 19 * HOUR},
		{"3pm yesterday", 19 * HOUR},
		{"03:00 yesterday UTC", 30 * HOUR},
		{"tomorrow", -14 * HOUR},
		{"today UTC", 9 * HOUR},
		{"2026-12-24", 10 * HOUR},
		{"2026/12/24 03:00", 7 * HOUR},
		{"2026-12-24\u00a003:00", 7 * HOUR},
		{"2026-12-24t03:00:00z", 6 * HOUR},
		{"2026-12-24T03:00:00-05:00", HOUR},
		{"2026-12-24 03:00 +0000", 6 * HOUR},
		{"Thu 2026-12-24 03:00:00 CET", 7 * HOUR},
		{"Dec 24 03:00:00", 7 * HOUR},
		{"Thu Dec 24 03:00:00 CET 2026", 7 * HOUR},
		{"Thu Dec 24 03:00:00 AM UTC 2026", 6 * HOUR},
		{"Thu 24 Dec 2026 03:00:00 AM CET", 7 * HOUR},
		{"Thu, 24 Dec 2026 03:00:00 +0000", 6 * HOUR},
		{"December 25, 2026", -14 * HOUR},
		{"24 Dec", 10 * HOUR},
		{"2026-12-24 03:00 America/New_York", HOUR},
		{"@1798102740", 60},
		{"2h", 2 * HOUR},
		{"-2h", 2 * HOUR},
		{"+1h", -HOUR},
		{"2 hours ago", 2 * HOUR},
		{"1h 30min AGO", 5400},
		{"1.5 days ago", 36 * HOUR},
	};
	set_zone("Europe/Berlin");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_time(cases[i].text, NOW_S, NOW_S - cases[i].ago_s);
}

static void refuses_what_is_unclear(void **state)
{
	static const char *const cases[][2] = {
		{"", "not a time"},
		{"teatime", "not a time"},
		{"Dec 24 2025 03:00 2026", "not a time"},
		{"03:00 2026", "not a time"},
		{"3 decades", "not a time"},
		{"12", "add a unit"},
		{"1798102740", "@ for Unix time"},
		{"@1798102740000", "not milliseconds"},
		{"03/04/2026", "day or the month"},
		{"25:00", "no such time"},
		{"13pm", "no such time"},
		{"2026-02-30", "no such date"},
		{"1969-12-31", "between 1970"},
		{"Mon 2026-12-24", "another day"},
		{"2026-10-25 02:30", "+02:00 for the first or +01:00"},
		{"2026-03-29 02:30", "never happened"},
		{"03:00 IST", "not the local zone"},
		{"03:00 Mars/Base", "no time zone"},
		{"99y", "between 1970"},
	};
	set_zone("Europe/Berlin");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_error(when_parse(cases[i][0], NOW_S * NS_PER_S, &(int64_t){0}), cases[i][1]);
}

static void lets_a_range_end_later_today(void **state)
{
	set_zone("UTC");
	int64_t ns;
	assert_ok(when_parse_end("10:00", NOW_S * NS_PER_S, (NOW_S - HOUR) * NS_PER_S, &ns));
	assert_int_equal(ns, (NOW_S + HOUR) * NS_PER_S);
	assert_ok(when_parse_end("23:00", NOW_S * NS_PER_S, (NOW_S - 11 * HOUR) * NS_PER_S, &ns));
	assert_int_equal(ns, (NOW_S - 10 * HOUR) * NS_PER_S);
}

/* The C library writes the moment. Returns whether it was refused as one that comes twice. */
static bool check_round_trip(time_t moment)
{
	struct tm local;
	char text[64];
	localtime_r(&moment, &local);
	strftime(text, sizeof(text), "%FT%T%z", &local);
	assert_time(text, NOW_S, moment);
	bool twice = false;
	for (int shift = -HOUR; shift <= HOUR; shift += HOUR / 2)
		twice |= shift &&
			 !strcmp(when_local((moment + shift) * NS_PER_S).text, when_local(moment * NS_PER_S).text);
	strftime(text, sizeof(text), "%a %F %T", &local);
	if (twice) {
		assert_error(when_parse(text, NOW_S * NS_PER_S, &(int64_t){0}), "happened twice");
		return true;
	}
	assert_time(text, NOW_S, moment);
	strftime(text, sizeof(text), "%T", &local);
	assert_time(text, moment + 22 * HOUR, moment);
	return false;
}

static void reads_back_what_clocks_show(void **state)
{
	static const char *const zones[] = {"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe",
					    "America/St_Johns"};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (size_t z = 0; z < G_N_ELEMENTS(zones); z++) {
		set_zone(zones[z]);
		int repeated = 0;
		for (time_t hour = NOW_S - 365 * 24 * HOUR; hour < NOW_S; hour += HOUR / 2) {
			struct tm before, after;
			localtime_r(&(time_t){hour - 3 * HOUR}, &before);
			localtime_r(&(time_t){hour + 3 * HOUR}, &after);
			if (before.tm_gmtoff != after.tm_gmtoff || !g_rand_int_range(random, 0, 200))
				repeated += check_round_trip(hour + g_rand_int_range(random, 0, HOUR / 2));
		}
		assert_true(repeated > 0);
	}
}

static void survives_any_text(void **state)
{
	static const char *const pieces[] = {"2026", "-",         ":",   "12",  "99999999999999999999",
					     " ",    "T",         "ago", "h",   "@",
					     ".",    "+",         "pm",  "dec", "/",
					     "\xff", "yesterday", "0",   "Z",   "y",
					     "G"};
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	for (int i = 0; i < 3000; i++) {
		g_autoptr(GString) text = g_string_new(NULL);
		for (int n = g_rand_int_range(random, 1, 7); n--;)
			g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
		int64_t ns = 1, duration_ns = 0;
		uint64_t bytes = 0;
		error_free(when_parse(text->str, NOW_S * NS_PER_S, &ns));
		error_free(units_parse_duration(text->str, &duration_ns));
		error_free(units_parse_size(text->str, &bytes));
		assert_true(ns > 0 && duration_ns >= 0 && bytes <= INT64_MAX);
	}
}

static void reads_durations_and_sizes(void **state)
{
	static const struct {
		const char *text;
		int64_t value;
	} durations_ms[] =
		{{"500ms", 500}, {"90", 90000}, {"1h30m", 5400000}, {" 1H 30M ", 5400000}, {"7 Days", 604800000},
		 {"0.1s", 100},  {"0", 0}},
	  sizes[] = {{"1", 1}, {"512K", 512 << 10}, {"1G", 1 << 30}, {"1 GiB", 1 << 30}, {"1.5mb\r", 3 << 19}};
	for (size_t i = 0; i < G_N_ELEMENTS(durations_ms); i++) {
		int64_t ns;
		assert_ok(units_parse_duration(durations_ms[i].text, &ns));
		assert_int_equal(ns, durations_ms[i].value * NS_PER_MS);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		uint64_t bytes;
		assert_ok(units_parse_size(sizes[i].text, &bytes));
		assert_int_equal(bytes, sizes[i].value);
	}
	assert_error(units_parse_duration("1h30", &(int64_t){0}), "not a duration");
	assert_error(units_parse_duration("-5s", &(int64_t){0}), "not a duration");
	assert_error(units_parse_duration("3M", &(int64_t){0}), "minutes or months");
	assert_error(units_parse_size("1,5G", &(uint64_t){0}), "not a size");
	assert_error(units_parse_size("9999999T", &(uint64_t){0}), "too large");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_spelling),
		cmocka_unit_test(refuses_what_is_unclear),
		cmocka_unit_test(lets_a_range_end_later_today),
		cmocka_unit_test(reads_back_what_clocks_show),
		cmocka_unit_test(survives_any_text),
		cmocka_unit_test(reads_durations_and_sizes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
