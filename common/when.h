/* Moments as people and journalctl write them. All are Unix time in nanoseconds. */
#pragma once

#include "common/units.h"

/*
 * "03:12", "yesterday", "2026-12-24 03:12", RFC 3339, "@1766545920", "2h", "-2h", "2 hours ago"; local unless a zone
 * is given. A time of day alone is the last one up to now. The result is above 0. Errors are ERROR_INVALID.
 */
MUST_USE struct error *when_parse(const char *text, int64_t now_ns, int64_t *ret_ns);
/* The same for the end of a range: a time of day alone may lie ahead, if yesterday's is not after since_ns. */
MUST_USE struct error *when_parse_end(const char *text, int64_t now_ns, int64_t since_ns, int64_t *ret_ns);

struct short_text when_local(int64_t ns); /* "2026-12-24 03:12:00" */
struct short_text when_range(int64_t from_ns, int64_t to_ns); /* "2026-12-24 03:12:00 to 03:13:00 CET" */
