/* Makes untrusted text safe to show. */
#include "common/text.h"

#include <stdbool.h>

static bool reorders_text(gunichar c)
{
	return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *shown = g_string_new(NULL);
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar c = g_utf8_get_char(at);
		if (g_unichar_iscntrl(c) || reorders_text(c))
			g_string_append_printf(shown, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
		else
			g_string_append_unichar(shown, c);
	}
	return g_string_free(shown, FALSE);
}
