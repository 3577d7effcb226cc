/* The socket that clients connect to. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

struct listener;
/* Takes the socket that systemd passed; *ret is NULL if it passed none. */
MUST_USE struct error *listener_inherit(struct listener **ret);
/* Creates one for this user, and for group unless that is -1. It replaces only a socket that nobody listens on. */
MUST_USE struct error *listener_open(const char *path, gid_t group, struct listener **ret);
/* Removes the socket, if it made it. Accepts NULL. */
void listener_close(struct listener *listener);
DEFINE_CLEANUP(struct listener *, listener_close);

int listener_fd(const struct listener *listener);
const char *listener_path(const struct listener *listener);
