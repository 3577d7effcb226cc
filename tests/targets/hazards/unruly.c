/* From phase 1, writes garbage to what its agent shares with the daemon. It says what it found to write to. */
#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/targets/hazards/hazard.h"

static unsigned seed = 1;

/* Small numbers pass more checks than random ones. */
static uint32_t garbage(void)
{
	return rand_r(&seed) % 2 ? rand_r(&seed) % 64 : (uint32_t)rand_r(&seed) << rand_r(&seed) % 8;
}

static void report(const char *what)
{
	static bool reported;
	if (!reported)
		dprintf(STDOUT_FILENO, "wrote to %s\n", what);
	reported = true;
}

static void flood(void)
{
	static uint32_t words[16384];
	size_t count = 1 + rand_r(&seed) % (rand_r(&seed) % 8 ? 64 : COUNT(words));
	for (size_t i = 0; i < count; i++)
		words[i] = garbage();
	struct stat status;
	for (int fd = 3; hazard_phase > 0 && fd < 64; fd++)
		if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
			for (int i = 0; i < 100 && send(fd, words, count * 4, MSG_DONTWAIT | MSG_NOSIGNAL) > 0; i++)
				report("a socket");
}

/* Any socket that it has later is then the agent's. */
static void close_inherited(void)
{
	closefrom(3);
}

static void scribble(void)
{
	burn();
	if (hazard_phase == 0)
		return;
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	uintptr_t start, end;
	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, " rw-s ") || !strstr(line, "memfd:") || sscanf(line, "%lx-%lx", &start, &end) != 2)
			continue;
		report("shared memory"); /* First, since it may not survive this. */
		for (int i = 0; i < 200; i++) {
			size_t reach = rand_r(&seed) % 2 ? end - start : (size_t)64 << rand_r(&seed) % 7;
			((volatile uint32_t *)start)[rand_r(&seed) % (reach / 4)] = garbage();
		}
	}
	fclose(maps);
}

static const struct variant variants[] = {
	{"flood", close_inherited, flood, .special = true},
	{"scribble", NULL, scribble, .special = true},
};
HAZARD_MAIN(variants)
