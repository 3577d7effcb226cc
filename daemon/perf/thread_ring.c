/* A small ring for the page faults of one thread. */
#include "daemon/perf/thread_ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "daemon/perf/arch/arch.h"

/* Room for some 150 samples. */
#define RING_BYTES (32UL << 10)
#define MAX_RECORD_WORDS 64

struct perf_thread_ring {
	struct perf_event_mmap_page *control;
	size_t page_size, size; /* The data comes after the first page. */
};

static struct perf_event_attr dummy_event(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_RECORD_SAMPLE_TYPE | PERF_SAMPLE_DATA_PAGE_SIZE,
		.sample_regs_user = arch_perf_register_mask(),
		.sample_id_all = 1,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.exclude_callchain_kernel = 1,
		.exclude_callchain_user = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

struct perf_event_attr perf_thread_ring_fault_event(uint32_t hz)
{
	struct perf_event_attr attr = dummy_event();
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	attr.freq = 1;
	attr.sample_freq = hz;
	return attr;
}

/* A mapping keeps its event alive, so the ring belongs to another event, which does nothing. */
struct error *perf_thread_ring_open(pid_t tid, int event_fd, struct perf_thread_ring **ret)
{
	struct perf_event_attr attr = dummy_event();
	CLEANUP(fd_close) int owner_fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (owner_fd < 0)
		return error_from_errno(errno, "open a perf event");
	struct perf_thread_ring ring = {.page_size = sysconf(_SC_PAGESIZE)};
	ring.size = MAX(RING_BYTES, ring.page_size);
	ring.control = mmap(NULL, ring.page_size + ring.size, PROT_READ | PROT_WRITE, MAP_SHARED, owner_fd, 0);
	if (ring.control == MAP_FAILED)
		return error_new(ERROR_FULL, "no memory can be locked for a perf ring; raise RLIMIT_MEMLOCK");
	if (ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, owner_fd)) {
		struct error *err = error_from_errno(errno, "connect a perf event to its ring");
		munmap(ring.control, ring.page_size + ring.size);
		return err;
	}
	*ret = g_memdup2(&ring, sizeof(ring));
	return NULL;
}

void perf_thread_ring_free(struct perf_thread_ring *ring)
{
	if (ring)
		munmap(ring->control, ring->page_size + ring->size);
	g_free(ring);
}

void perf_thread_ring_read(struct perf_thread_ring *ring,
			   void (*record)(void *context, const struct perf_record *record), void *context)
{
	const uint8_t *data = (const uint8_t *)ring->control + ring->page_size;
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	for (uint64_t tail = ring->control->data_tail; tail < head;) {
		/* Records are 8-aligned, so a word never wraps. */
		struct perf_event_header header;
		memcpy(&header, data + tail % ring->size, sizeof(header));
		uint64_t words[MAX_RECORD_WORDS];
		if (!header.size || header.size > sizeof(words))
			break;
		for (size_t i = 0; i < header.size / sizeof(*words); i++)
			memcpy(&words[i], data + (tail + i * sizeof(*words)) % ring->size, sizeof(*words));
		struct perf_record decoded;
		if (perf_record_decode(words, header.size, &decoded))
			record(context, &decoded);
		tail += header.size;
	}
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}
