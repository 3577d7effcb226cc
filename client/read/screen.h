/* The terminal, taken over for a live view and always given back. */
#pragma once

#include <stdint.h>

#include "common/error.h"

enum {
	SCREEN_TIMEOUT = -1,
	SCREEN_REDRAW = -2,
	SCREEN_QUIT = -3,
};

struct screen;
/* Standard output must be a terminal. */
MUST_USE struct error *screen_open(struct screen **ret);
void screen_close(struct screen *screen); /* Accepts NULL. */
DEFINE_CLEANUP(struct screen *, screen_close);

void screen_size(unsigned *columns, unsigned *lines);
/* Shows as many of text's lines as fit; they must be printable. */
void screen_draw(const char *text);
/* A key, or one of the values above. deadline_ns is monotonic. */
int screen_wait(struct screen *screen, int64_t deadline_ns);
