/* The daemon itself reads perf maps and jitdump files: any bytes, arriving in two pieces, give only sane names. */
#include "daemon/symbols/jit_log.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

static void follow(enum jit_format format, const uint8_t *data, size_t size)
{
	static const uint32_t dump_header[10] = {0x4a695444, 1, sizeof(dump_header)};
	int fd = memfd_create("log", MFD_CLOEXEC);
	struct jit_log *log = jit_log_new(format, fd);
	if (format == JIT_DUMP)
		FUZZ_REQUIRE(write(fd, dump_header, sizeof(dump_header)) > 0);
	FUZZ_REQUIRE(write(fd, data, size / 2) >= 0);
	jit_log_read(log);
	FUZZ_REQUIRE(write(fd, data + size / 2, size - size / 2) >= 0);
	jit_log_read(log);
	for (uint64_t address = 0; address < 256; address += 5) {
		struct jit_function found;
		int64_t time_ns = address % 2 ? INT64_MAX : (int64_t)address;
		if (jit_log_find(log, address, (struct jit_moment){time_ns, time_ns}, &found))
			FUZZ_REQUIRE(found.start <= address && *found.name && strlen(found.name) <= 1024);
	}
	jit_log_free(log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	follow(JIT_PERF_MAP, data, size);
	follow(JIT_DUMP, data, size);
	return 0;
}
