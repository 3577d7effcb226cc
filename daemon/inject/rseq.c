/* Aborts the restartable sequence that a stopped thread is in. */
#include "daemon/inject/rseq.h"

#include <glib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define GET_RSEQ_CONFIGURATION 0x420f /* A ptrace request that glibc 2.34 does not name. */

/* Both of the kernel's structures have this size and alignment. */
#define RSEQ_BYTES 32
#define MAX_CPUS 8192
#define MAX_FLAGS 7
#define USUAL_SIGNATURE 0x53053053 /* What glibc, tcmalloc and librseq register on x86. */
/* glibc keeps the area in the thread's control block, and tcmalloc and librseq in a thread-local variable below it. */
#define SEARCH_STEP_BYTES 4096
#define SEARCH_ABOVE_BYTES 4096
#define SEARCH_BELOW_BYTES (64 << 10)

/* The kernel's struct rseq. */
struct rseq_area {
	uint32_t cpu_id_start, cpu_id;
	uint64_t section_addr;
	uint32_t flags, unused[3];
};

/* The kernel's struct rseq_cs. */
struct rseq_section {
	uint32_t version, flags;
	uint64_t start, length, abort;
};

bool rseq_is_reported(void)
{
	struct utsname names;
	return !uname(&names) && strverscmp(names.release, "5.13") >= 0;
}

/* Returns whether the area names a sequence that the thread is inside. The signature must precede its abort address. */
static bool abort_section(int mem_fd, const struct rseq_area *area, uint32_t signature, cpu_regs *regs)
{
	struct rseq_section section;
	if (!area->section_addr ||
	    pread(mem_fd, &section, sizeof(section), (off_t)area->section_addr) != sizeof(section))
		return false;
	if (section.version || section.flags > MAX_FLAGS || section.length > UINT32_MAX ||
	    cpu_pc(regs) - section.start >= section.length)
		return false;
	uint32_t found;
	if (pread(mem_fd, &found, sizeof(found), (off_t)(section.abort - sizeof(found))) != sizeof(found) ||
	    found != signature)
		return false;
	cpu_set_pc(regs, section.abort);
	return true;
}

/* tcmalloc overwrites cpu_id_start with half of a pointer whose top bit is set, to learn of the next preemption. */
static bool may_be_area(const struct rseq_area *area)
{
	return (area->cpu_id_start == area->cpu_id || area->cpu_id_start >> 31) && area->cpu_id < MAX_CPUS &&
	       area->flags <= MAX_FLAGS && area->section_addr && area->section_addr % RSEQ_BYTES == 0;
}

/* A read through /proc would reach a device's registers, which reading can change. This call refuses them. */
static bool is_ordinary_memory(pid_t tid, uint64_t remote_addr)
{
	char byte;
	return process_vm_readv(tid, &(struct iovec){&byte, 1}, 1, &(struct iovec){(void *)remote_addr, 1}, 1, 0) == 1;
}

/* Other data does not pass for an area, since it would have to lead to a range around the pc and to the signature. */
static void search_and_abort(pid_t tid, int mem_fd, cpu_regs *regs)
{
	uint64_t middle = cpu_thread_pointer(regs) / SEARCH_STEP_BYTES * SEARCH_STEP_BYTES;
	for (int64_t offset = SEARCH_ABOVE_BYTES; middle && offset >= -SEARCH_BELOW_BYTES;
	     offset -= SEARCH_STEP_BYTES) {
		struct rseq_area areas[SEARCH_STEP_BYTES / RSEQ_BYTES];
		if (pread(mem_fd, areas, sizeof(areas), (off_t)middle + offset) != sizeof(areas))
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(areas); i++)
			if (may_be_area(&areas[i]) && is_ordinary_memory(tid, areas[i].section_addr) &&
			    abort_section(mem_fd, &areas[i], USUAL_SIGNATURE, regs))
				return;
	}
}

void rseq_abort(pid_t tid, int mem_fd, cpu_regs *regs)
{
	/* The kernel's struct ptrace_rseq_configuration, which glibc 2.34 lacks. */
	struct {
		uint64_t area_addr;
		uint32_t area_size, signature, flags, padding;
	} registered = {0};
	struct rseq_area area;
	if (ptrace(GET_RSEQ_CONFIGURATION, tid, sizeof(registered), &registered) <= 0) {
		/* A sequence may make no system call. */
		if (!cpu_will_restart(regs))
			search_and_abort(tid, mem_fd, regs);
	} else if (registered.area_addr &&
		   pread(mem_fd, &area, sizeof(area), (off_t)registered.area_addr) == sizeof(area)) {
		abort_section(mem_fd, &area, registered.signature, regs);
	}
}
