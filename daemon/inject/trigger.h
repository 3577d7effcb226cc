/* A perf event of ours that signals one thread of a target, and only ever while that thread is in user mode. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Returns its descriptor, or -1 with errno set. It does nothing until it is granted signals. */
int trigger_open(pid_t tid, int signal, uint64_t period_ns);
/* Lets it send that many more. Having run out it stops, so a daemon that is stopped leaves the target in peace. */
void trigger_grant(int fd, int signals);
