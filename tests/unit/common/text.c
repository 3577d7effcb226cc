/* Text from targets comes out as valid UTF-8 that cannot drive a terminal. */
#include "common/text.h"
#include "tests/unit/unit.h"

static void escapes_are_shown_not_sent(void **state)
{
	g_autofree char *shown = text_printable("a\033[2J\n\xc2\x9b\xff\xc3\xa9");
	assert_string_equal(shown, "a\\x1b[2J\\x0a\\u009b\xef\xbf\xbd\xc3\xa9");
}

static void any_bytes_become_printable(void **state)
{
	GRand *rand = g_rand_new_with_seed(1);
	for (int round = 0; round < 2000; round++) {
		char bytes[33] = {0};
		for (int i = 0; i < 32; i++)
			bytes[i] = (char)g_rand_int_range(rand, 1, 256);
		g_autofree char *shown = text_printable(bytes);
		assert_true(g_utf8_validate(shown, -1, NULL));
		for (const char *at = shown; *at; at = g_utf8_next_char(at))
			assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
	}
	g_rand_free(rand);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(escapes_are_shown_not_sent),
		cmocka_unit_test(any_bytes_become_printable),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
