/* Two threads that are nearly always inside one of the C library's locks. */
#include <dlfcn.h>
#include <execinfo.h>
#include <stdexcept>

#include "tests/targets/hazards/hazard.h"

static void allocate(void)
{
	char *blocks[64];
	for (size_t i = 0; i < COUNT(blocks); i++) {
		blocks[i] = (char *)malloc(2000 + i * 24); /* Too large for the cache that needs no lock. */
		CHECK(blocks[i]);
		*(volatile char *)blocks[i] = (char)i;
	}
	for (size_t i = 0; i < COUNT(blocks); i++) {
		CHECK(*(volatile char *)blocks[i] == (char)i);
		free(blocks[i]);
	}
}

static void load(void)
{
	void *library = dlopen("libz.so.1", RTLD_NOW);
	CHECK(library);
	auto crc32 = (unsigned long (*)(unsigned long, const char *, unsigned))dlsym(library, "crc32");
	CHECK(crc32 && crc32(0, "123456789", 9) == 0xcbf43926);
	CHECK(dlclose(library) == 0);
}

static NOINLINE int count_frames(int deeper)
{
	void *frames[64];
	return deeper ? count_frames(deeper - 1) : backtrace(frames, COUNT(frames));
}

static void trace(void)
{
	CHECK(count_frames(20) == count_frames(0) + 20);
}

static NOINLINE void throw_from(int depth, int *unwound)
{
	struct counter {
		int *count;
		~counter()
		{
			++*count;
		}
	} counter{unwound}; /* NOLINT(clang-analyzer-deadcode.DeadStores) */
	if (depth > 0)
		throw_from(depth - 1, unwound);
	throw std::runtime_error("expected");
}

static void throw_and_catch(void)
{
	int unwound = 0;
	try {
		throw_from(9, &unwound);
	} catch (const std::runtime_error &error) {
		CHECK(strcmp(error.what(), "expected") == 0);
	}
	CHECK(unwound == 10);
}

static const struct variant variants[] = {
	{"malloc", [] { start_worker(allocate); }, allocate},
	{"dlopen", [] { start_worker(load); }, load},
	{"backtrace", [] { start_worker(trace); }, trace},
	{"throw", [] { start_worker(throw_and_catch); }, throw_and_catch},
};
HAZARD_MAIN(variants)
