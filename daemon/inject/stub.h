/* Keeps the self-restoring stub in the padding behind a process's vDSO, where nothing else ever runs. */
#pragma once

#include "daemon/inject/tracee.h"
#include "daemon/proc/maps.h"

struct stub_site {
	uint64_t stub_addr;
	uint64_t name_addr; /* Of a string that tracee calls can use once the stub is occupied: the image's name. */
	uint64_t clock_function;
};
/* Checks that the process has our own vDSO, and room behind it. */
MUST_USE struct error *stub_find_site(const struct maps *maps, int mem_fd, struct stub_site *ret);

/* Writes the stub with the thread's way home. ERROR_BUSY while an earlier injector's thread may still need it. */
MUST_USE struct error *stub_occupy(const struct tracee *tracee);
void stub_vacate(const struct tracee *tracee);
