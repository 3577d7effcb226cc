/* Reads the strings that a target has given only the address of. */
#pragma once

#include "daemon/ingest/layout.h"

#define TEXTS_MAX_LENGTH 255

struct texts;
/* mem_fd is the target's /proc/PID/mem, and must outlast it. */
struct texts *texts_new(int mem_fd);
void texts_free(struct texts *texts); /* Accepts NULL. */

/*
 * Good until the next call. A literal comes from its module's file, so it is right even after exit or dlclose; other
 * text is as it is now. layout is the one of the time, or NULL.
 */
const char *texts_read(struct texts *texts, struct layout *layout, uint64_t remote_addr);
