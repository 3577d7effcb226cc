/* The walk neither faults nor overruns, whatever its map, tables, cache and stack hold. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/daemon/unwind/junk_walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint32_t count;
	FUZZ_REQUIRE(junk_walk(data, size, &count) <= WALK_UNKNOWN_CODE && count <= JUNK_FRAMES);
	return 0;
}
