/* Makes one long system call after another, and sleeps in none. So a tick is due whenever it leaves the kernel. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define BYTES (64 << 20)

static __attribute__((noipa)) void *replace_pages(void *memory)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | (memory ? MAP_FIXED : 0);
	return mmap(memory, BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
}

int main(void)
{
	/* Huge pages would make the call short. */
	if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0))
		return 1;
	puts("ready");
	fflush(stdout);
	for (void *memory = NULL; memory != MAP_FAILED;)
		memory = replace_pages(memory);
	return 1;
}
