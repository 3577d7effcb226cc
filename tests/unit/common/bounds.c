/* A value that changes between readings, as a clock does, cannot get past a bound. */
#include "tests/unit/unit.h"

static int falling(int *value)
{
	return (*value)--;
}

static void each_argument_is_read_once(void **state)
{
	int value = 1;
	assert_int_equal(MAX(falling(&value), 0), 1);
	assert_int_equal(MIN(5, falling(&value)), 0);
	assert_int_equal(CLAMP(falling(&value), -1, 1), -1);
	assert_int_equal(value, -2);
}

static void types_are_converted_as_usual(void **state)
{
	assert_true(MAX(1, 1.5) == 1.5);
	assert_true(MIN(UINT64_MAX, 7) == 7);
	assert_true(CLAMP(INT64_MIN, 0, 9) == 0 && CLAMP(INT64_MAX, 0, 9) == 9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_argument_is_read_once),
		cmocka_unit_test(types_are_converted_as_usual),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
