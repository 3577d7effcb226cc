/* Generated code is given the name that it had at the time, or none. */
#include <sys/mman.h>

#include "common/clock.h"
#include "daemon/symbols/jit_log.h"
#include "tests/unit/unit.h"

#define SPACE 64
#define STEPS 300

/*
 * With blur, the log is read every ten steps, and says nothing of when within them each function came. With lag,
 * samples are stamped by a clock that is behind.
 */
static void never_gives_a_wrong_name(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int variant = 0; variant < 4; variant++) {
		int blur = variant & 1 ? 10 : 1, lag = variant & 2 ? 2 : 0;
		struct jit_ranges *ranges = jit_ranges_new();
		int truth[STEPS + 1][SPACE] = {0}, named = 0;
		for (int step = 1; step <= STEPS; step++) {
			int start = g_rand_int_range(random, 0, SPACE - 8), size = g_rand_int_range(random, 1, 9);
			memcpy(truth[step], truth[step - 1], sizeof(truth[step]));
			for (int i = start; i < start + size; i++)
				truth[step][i] = step;
			g_autofree char *name = g_strdup_printf("%d", step);
			int64_t earliest = step - step % blur;
			jit_ranges_add(ranges, start, size, name,
				       (struct jit_moment){earliest, blur > 1 ? earliest + blur : step});
		}
		for (int step = 1; step <= STEPS; step++) {
			for (int address = 0; address < SPACE; address++) {
				struct jit_function found;
				int64_t stamp = MAX(step - g_rand_int_range(random, 0, lag + 1), 0);
				if (!truth[step][address] ||
				    !jit_ranges_find(ranges, address, (struct jit_moment){stamp, stamp + lag}, &found))
					continue;
				int64_t born = g_ascii_strtoll(found.name, NULL, 10);
				/* The remains of a function that was partly overwritten never run. */
				int old = truth[step][address];
				bool intact = true;
				for (int i = 0; i < SPACE; i++)
					intact &= truth[old][i] != old || truth[step][i] == old;
				if (intact)
					assert_int_equal(born, old);
				named += intact;
			}
		}
		assert_true(named > 1000);
		jit_ranges_free(ranges);
	}
}

static void append(int fd, const void *bytes, size_t size)
{
	assert_int_equal(write(fd, bytes, size), size);
}

static void append_text(struct jit_log *log, const char *text)
{
	append(jit_log_fd(log), text, strlen(text));
	jit_log_read(log);
}

static const char *name_at(const struct jit_log *log, uint64_t address, int64_t time_ns)
{
	struct jit_function found;
	time_ns = time_ns ?: clock_monotonic_ns();
	return jit_log_find(log, address, (struct jit_moment){time_ns, time_ns}, &found) ? found.name : "none";
}

static void reads_maps_as_they_are_written(void **state)
{
	int fd = memfd_create("map", MFD_CLOEXEC);
	struct jit_log *log = jit_log_new(JIT_PERF_MAP, fd);
	append_text(
		log,
		"1000 10 JS:*a b.js:1\r\nnonsense\n\n0x2000 0x10 void A.b()\n3000 ffffffffffffffff all\n4000 10 ha");
	assert_string_equal(name_at(log, 0x100f, 0), "JS:*a b.js:1");
	assert_string_equal(name_at(log, 0x1010, 0), "none");
	assert_string_equal(name_at(log, 0x2000, 0), "void A.b()");
	assert_string_equal(name_at(log, 0x4000, 0), "none");
	int64_t earlier = clock_monotonic_ns();
	jit_log_read(log);
	int64_t unsure = clock_monotonic_ns();
	g_autofree char *endless = g_strnfill(200000, 'a');
	g_autofree char *more = g_strconcat("lf\n5000 10 ", endless, " 10 tail\n1008 10 newer\n", NULL);
	append_text(log, more);
	assert_string_equal(name_at(log, 0x4000, 0), "half");
	assert_int_equal(strlen(name_at(log, 0x5000, 0)), 1024);
	assert_string_equal(name_at(log, 0x1008, earlier), "JS:*a b.js:1");
	assert_string_equal(name_at(log, 0x1008, unsure), "none");
	assert_string_equal(name_at(log, 0x1008, 0), "newer");
	assert_string_equal(name_at(log, 0x1000, 0), "none");

	assert_int_equal(ftruncate(fd, 0) | lseek(fd, 0, SEEK_SET), 0);
	append_text(log, "6000 10 anew\n");
	assert_string_equal(name_at(log, 0x6000, 0), "anew");
	assert_string_equal(name_at(log, 0x2000, 0), "none");
	jit_log_free(log);
}

static void names_nothing_until_it_has_caught_up(void **state)
{
	struct jit_log *log = jit_log_new(JIT_PERF_MAP, memfd_create("map", MFD_CLOEXEC));
	g_autofree char *padding = g_strnfill(3 << 20, '\n');
	g_autofree char *text = g_strconcat("1000 10 stale\n", padding, "1000 10 current\n", NULL);
	append_text(log, text);
	assert_string_equal(name_at(log, 0x1000, 0), "none");
	jit_log_read(log);
	assert_string_equal(name_at(log, 0x1000, 0), "current");
	jit_log_free(log);
}

static void reads_dumps_and_survives_their_damage(void **state)
{
	const uint64_t dump[] = {
		0x4a695444 | UINT64_C(1) << 32,
		40,
		0,
		0,
		0, /* The header. */
		UINT64_C(64) << 32,
		100,
		0,
		0x1000,
		0x1000,
		16,
		0,
		'f', /* A load, at time 100. */
		1 | UINT64_C(64) << 32,
		200,
		0,
		0x2000,
		0x1000,
		0x2000,
		16,
		0, /* A move. */
	};
	for (size_t damaged = 0; damaged <= sizeof(dump); damaged++) {
		uint8_t bytes[sizeof(dump) + 1];
		memcpy(bytes, dump, sizeof(dump));
		bytes[damaged] = damaged % 2 ? 0xff : 0;
		struct jit_log *log = jit_log_new(JIT_DUMP, memfd_create("dump", MFD_CLOEXEC));
		append(jit_log_fd(log), bytes, 70);
		jit_log_read(log);
		append(jit_log_fd(log), bytes + 70, sizeof(dump) - 70);
		jit_log_read(log);
		if (damaged == sizeof(dump)) {
			assert_string_equal(name_at(log, 0x1000, 99), "none");
			assert_string_equal(name_at(log, 0x1000, 199), "f");
			assert_string_equal(name_at(log, 0x1000, 200), "none");
			assert_string_equal(name_at(log, 0x200f, 200), "f");
		}
		jit_log_free(log);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(never_gives_a_wrong_name),
		cmocka_unit_test(reads_maps_as_they_are_written),
		cmocka_unit_test(names_nothing_until_it_has_caught_up),
		cmocka_unit_test(reads_dumps_and_survives_their_damage),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
