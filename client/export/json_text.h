/* Writes JSON strings, for documents too large to build in memory first. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* Any bytes come out as valid UTF-8 that is also safe inside an HTML script element. NULL is written as "". */
void json_text_write(FILE *out, const char *text);

/* What goes before an array's entry of that index. */
static inline const char *json_comma(size_t index)
{
	return index ? "," : "";
}
