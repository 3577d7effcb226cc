/* Makes untrusted text safe to show. */
#pragma once

#include <glib.h>

/* Valid UTF-8 with control and direction characters spelt as escapes, for one line of a terminal. g_free() it. */
char *text_printable(const char *text);
