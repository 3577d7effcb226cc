/* Finds processes by unit, command name or executable. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_stat {
	char comm[64];
	pid_t parent;
	uint64_t start_ticks; /* With the pid, it tells one process from all others of this boot. */
	bool is_program; /* Neither a kernel thread nor a zombie. */
};
/* False if it is gone. */
bool process_stat(pid_t pid, struct process_stat *ret);

/* An array of pid_t, in ascending order. */
GArray *process_list(void);

/* The system unit in the text of /proc/PID/cgroup, or NULL. g_free() it. */
char *process_unit_of_cgroups(const char *cgroups);

/* Shell patterns. All that are set must fit. */
struct process_pattern {
	char *unit; /* ".service" may be left off. */
	char *comm; /* A name longer than the kernel keeps fits by its first 15 bytes. */
	char *exe; /* The whole path, as the process sees it. */
};
bool process_matches(const struct process_pattern *pattern, pid_t pid, const struct process_stat *stat);
