/* A config reads the same however it is typed, and an error names its line and remedy. */
#include "daemon/service/config.h"
#include "common/clock.h"
#include "tests/unit/unit.h"

static char *settings_of(const char *text)
{
	CLEANUP(config_free) struct config *config = NULL;
	assert_ok(config_parse("f", text, strlen(text), &config));
	json_auto_t *json = config_to_json(config);
	return json_dumps(json, 0);
}

static void values_are_read(void **state)
{
	const char *text = "[rule a]\ncomm = \"x #1\" # why\nheap = yes\n[rule b]\nunit = u\nbudget = off\n"
			   "[recording]\nbudget = 0.5 %\n[storage]\nretention = 2 weeks\nmax-size = unlimited";
	CLEANUP(config_free) struct config *config = NULL;
	assert_ok(config_parse("f", text, strlen(text), &config));
	const struct config_rule *a = config->rules->pdata[0], *b = config->rules->pdata[1];
	assert_string_equal(a->pattern.comm, "x #1");
	assert_int_equal(a->options.heap_bytes, 512 * 1024);
	assert_int_equal(a->options.budget_ppm, 5000);
	assert_int_equal(b->options.budget_ppm, 0);
	assert_int_equal(config->limits.max_age_ns, NS_PER_S * 14 * 86400);
	assert_int_equal(config->limits.max_bytes, 0);
}

static const char *pick(GRand *rand, const char *const *choices)
{
	return choices[g_rand_int_range(rand, 0, (int)g_strv_length((char **)choices))];
}
#define ANY(...) pick(rand, (const char *const[]){__VA_ARGS__, NULL})

static void append_line(GRand *rand, GString *text, const char *first, const char *value)
{
	g_string_append_printf(text, "%s%s", ANY("", " ", "\t", "# caf\xe9\n", "\n; x = y\n  "), first);
	if (value)
		g_string_append_printf(text, "%s%s", ANY("=", " = ", "\t=\t", "\u00a0=\u00a0", ": "), value);
	g_string_append_printf(text, "%s%s", ANY("", " ", " # note", "\t; note"), ANY("\n", "\r\n", "\r"));
}

static void spelling_does_not_matter(void **state)
{
	g_autofree char *clean = settings_of("[storage]\nmax-size=1G\n[rule Web]\nunit=Nginx\nclock=wall\nfollow=no\n");
	g_autoptr(GRand) rand = g_rand_new_with_seed(5);
	for (int round = 0; round < 500; round++) {
		g_autoptr(GString) text = g_string_new(ANY("", "\xef\xbb\xbf"));
		append_line(rand, text, ANY("[storage]", "[Storage]", "[ STORAGE ]"), NULL);
		append_line(rand, text, ANY("max-size", "Max_Size", "max size"), ANY("1G", "1 GiB", "1gb", "1024 M"));
		append_line(rand, text, ANY("[rule Web]", "[Rule  Web ]", "[rule:Web]"), NULL);
		append_line(rand, text, ANY("unit", "Unit"), ANY("Nginx", "\"Nginx\"", "'Nginx'"));
		append_line(rand, text, ANY("clock", "CLOCK"), ANY("wall", "Wall"));
		append_line(rand, text, "follow", ANY("no", "No", "false", "OFF", "0"));
		g_autofree char *typed = settings_of(text->str);
		assert_string_equal(typed, clean);
	}
}

static void errors_name_line_and_remedy(void **state)
{
	static const char *const cases[][2] = {
		{"hz = 1", "f:1: hz comes before any section"},
		{"\n[storag]\n", "f:2: there is no section [storag]; use"},
		{"[storage\n", "f:1: the section has no closing bracket"},
		{"[storage] max-size = 1G\n", "f:1: 'max-size = 1G' follows the section"},
		{"[storage]\r\n\r\nmaxsize = 1G",
		 "f:3: [storage] has no key 'maxsize'; use one of: retention, max-size"},
		{"[storage]\nmax-size 1G", "f:2: this is not a setting"},
		{"[storage]\nmax-size = # none", "f:2: max-size has no value"},
		{"[storage]\nmax-size = 500", "f:2: max-size: '500' is under 4M"},
		{"[storage]\nmax-size = 1,5G", "f:2: max-size: '1,5G'"},
		{"[storage]\nmax-size = 1G\n[storage]\nMax_Size = 2G", "f:4: max-size is set twice"},
		{"[storage]\nretention = 9000", "f:2: retention: '9000' has no unit"},
		{"[storage]\nretention = 6m", "f:2: retention: '6m' has no unit or is under an hour"},
		{"[recording]\nbudget = 0.02", "f:2: budget: '0.02' is not a share"},
		{"[recording]\nallocators = (", "f:2: allocators: "},
		{"[rule]\n", "f:1: the rule has no name"},
		{"\n[rule a]\n\n[rule b]\ncomm = x", "f:2: rule a: it matches nothing"},
		{"[rule a]\ncomm = x\n[rule a]", "f:3: there is already a rule a"},
		{"[rule a]\ncomm = x\nstalls-only = yes", "f:1: rule a: stalls-only needs a threshold"},
		{"[rule a]\nexe = nginx", "f:2: exe: 'nginx' is not a whole path"},
		{"[rule a]\nunit = a, b", "f:2: unit: 'a, b' is not one unit"},
		{"[rule a]\ncomm = \"x", "f:2: the value has no closing quote"},
		{"[rule a]\ncomm = caf\xe9", "f:2: the line is not UTF-8"},
	};
	struct config *config;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_error(config_parse("f", cases[i][0], strlen(cases[i][0]), &config), cases[i][1]);
	assert_error(config_parse("f", "\xff\xfe[\0", 4, &config), "save it as UTF-8");
}

static void long_lines_are_whole_or_refused(void **state)
{
	g_autofree char *name = g_strnfill(CONFIG_MAX_LINE_BYTES - strlen("exe=/"), 'x');
	g_autofree char *fits = g_strconcat("[rule a]\nexe=/", name, NULL);
	g_autofree char *settings = settings_of(fits);
	assert_non_null(strstr(settings, name));
	g_autofree char *too_long = g_strconcat(fits, "x", NULL);
	struct config *config;
	assert_error(config_parse("f", too_long, strlen(too_long), &config), "f:2: the line is longer");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_read),
		cmocka_unit_test(spelling_does_not_matter),
		cmocka_unit_test(errors_name_line_and_remedy),
		cmocka_unit_test(long_lines_are_whole_or_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
