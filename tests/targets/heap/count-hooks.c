/* count-hooks PID REGEX: how many words in the data of the process's files with a matching path lead into the agent. */
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct mapping {
	unsigned long start, end;
	char line[4096];
};

static int next_mapping(FILE *maps, struct mapping *mapping)
{
	if (!fgets(mapping->line, sizeof(mapping->line), maps))
		return 0;
	char *rest;
	mapping->start = strtoul(mapping->line, &rest, 16);
	mapping->end = strtoul(rest + 1, NULL, 16);
	return 1;
}

int main(int argc, char **argv)
{
	regex_t pattern;
	if (argc != 3 || regcomp(&pattern, argv[2], REG_EXTENDED | REG_NOSUB) || chdir("/proc") || chdir(argv[1]))
		return 2;
	FILE *maps = fopen("maps", "r");
	int memory = open("mem", O_RDONLY);
	struct mapping agent, data;
	do {
		if (!maps || memory < 0 || !next_mapping(maps, &agent))
			return 1;
	} while (!strstr(agent.line, "profd-agent"));

	long count = 0;
	for (rewind(maps); next_mapping(maps, &data);) {
		const char *path = strchr(data.line, '/');
		if (!path || !strstr(data.line, "-p ") || regexec(&pattern, path, 0, NULL, 0))
			continue;
		unsigned long words[512];
		for (unsigned long at = data.start; at < data.end && pread(memory, words, sizeof(words), (off_t)at) > 0;
		     at += sizeof(words))
			for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
				count += words[i] >= agent.start && words[i] < agent.end;
	}
	printf("%ld\n", count);
	return 0;
}
