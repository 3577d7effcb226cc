/* Does with pages what each line of its input names, and then says "done". */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "rounds.h"

#define MIB (1UL << 20)
#define SIZE (32 * MIB)
#define PAGE 4096
/* Faults are sampled by time. At this pace a sample stands for 100 pages at most, however fast the machine is. */
#define PACED_PAGE_NS 10000

static char *held, *early;

/* With a hole on each side, so that the kernel cannot join it to another mapping. */
static char *map(size_t size, int flags, int fd)
{
	char *space = mmap(NULL, size + 4 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *start = space + 2 * MIB - (size_t)space % (2 * MIB);
	if (space == MAP_FAILED || mmap(start, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0) != start)
		abort();
	return start;
}

static char *map_anonymous(size_t size)
{
	char *memory = map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

static long long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void spin(long long length_ns)
{
	for (long long end_ns = length_ns ? now_ns() + length_ns : 0; end_ns && now_ns() < end_ns;)
		continue;
}

#define DEFINE_WRITER(name, page_ns) \
	SITE void name(volatile char *memory, size_t size) \
	{ \
		for (size_t i = 0; i < size; i += PAGE) { \
			memory[i] = 1; \
			spin(page_ns); \
		} \
	}
#define DEFINE_READER(name) \
	SITE void name(const volatile char *memory, size_t size) \
	{ \
		for (size_t i = 0; i < size; i += PAGE) \
			(void)memory[i]; \
	}
/* diff compares these two, and needs enough samples to rule out noise. The others fault as fast as they can. */
DEFINE_WRITER(site_first, PACED_PAGE_NS)
DEFINE_WRITER(site_second, PACED_PAGE_NS)
DEFINE_WRITER(site_huge, 0)
DEFINE_WRITER(site_shared, 0)
DEFINE_WRITER(site_copy, 0)
DEFINE_READER(site_zeros)
DEFINE_READER(site_file)

SITE void site_read(void)
{
	int fd = open("/dev/zero", O_RDONLY);
	if (read(fd, map_anonymous(SIZE), SIZE) != SIZE)
		abort();
	close(fd);
}

static void touch_huge_pages(void)
{
	char *memory = map(SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	madvise(memory, SIZE, MADV_HUGEPAGE);
	site_huge(memory, SIZE);
}

static void read_file(void)
{
	int fd = open("pages.data", O_RDWR | O_CREAT, 0600);
	for (size_t i = 0; i < SIZE; i += MIB)
		if (write(fd, early, MIB) != MIB)
			abort();
	site_file(map(SIZE, MAP_PRIVATE, fd), SIZE);
	close(fd);
}

static void move(void)
{
	held = mremap(held, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, map_anonymous(SIZE));
	if (held == MAP_FAILED)
		abort();
}

/* The child shares all pages until its parent ends. */
static void share_with_child(void)
{
	int ends[2];
	if (pipe(ends))
		abort();
	if (fork())
		return;
	close(ends[1]);
	_exit(read(ends[0], ends, 1) != 0);
}

static void obey(const char *word)
{
	if (!strcmp(word, "touch"))
		site_first(held = map_anonymous(SIZE), SIZE);
	else if (!strcmp(word, "move"))
		move();
	else if (!strcmp(word, "give-back-half"))
		madvise(held, SIZE / 2, MADV_DONTNEED);
	else if (!strcmp(word, "touch-half-again"))
		site_second(held, SIZE / 2);
	else if (!strcmp(word, "unmap"))
		munmap(held, SIZE);
	else if (!strcmp(word, "huge"))
		touch_huge_pages();
	else if (!strcmp(word, "zeros"))
		site_zeros(map_anonymous(SIZE), SIZE);
	else if (!strcmp(word, "file"))
		read_file();
	else if (!strcmp(word, "shared"))
		site_shared(map(SIZE, MAP_SHARED | MAP_ANONYMOUS, -1), SIZE);
	else if (!strcmp(word, "read"))
		site_read();
	else if (!strcmp(word, "populate"))
		map(SIZE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
	else if (!strcmp(word, "fork"))
		share_with_child();
	else if (!strcmp(word, "copy-half"))
		site_copy(early, SIZE / 2);
	else
		abort();
}

int main(void)
{
	memset(early = map_anonymous(SIZE), 1, SIZE);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	for (char word[32]; scanf("%31s", word) == 1; puts("done"))
		obey(word);
	return 0;
}
