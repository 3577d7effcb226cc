/* The command that profctl runs, seen from profctl. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* Refuses what cannot be run, or not without harm. *status is then what a shell would exit with. */
MUST_USE struct error *command_check(char **argv, int *status);

struct command;
MUST_USE struct error *command_new(char **argv, struct command **ret);
/* One that was never released exits without having run. Stop a private daemon first. Accepts NULL. */
void command_free(struct command *command);
DEFINE_CLEANUP(struct command *, command_free);

/* Forks it below the calling process, which is profctl or a fork of it. It closes unwanted_fd, and waits. */
void command_spawn(void *command, int unwanted_fd);
MUST_USE struct error *command_pid(struct command *command, pid_t *ret);
/* Lets it exec. From here on, signals to profctl are meant for the command. */
void command_release(struct command *command);

/* Passes signals on until the command has ended, and returns true; or until fd, which may be -1, is readable. */
bool command_wait(struct command *command, int fd);
/* Once it has ended: why it could not exec, and *status as above; or else *status is its wait status. */
MUST_USE struct error *command_outcome(const struct command *command, int *status);
