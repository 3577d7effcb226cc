/* Fetches debug files by build id from debuginfod servers. */
#pragma once

#include "common/error.h"

/* Splits a list like DEBUGINFOD_URLS. The caller owns *ret. */
MUST_USE struct error *debuginfod_parse_urls(const char *text, char ***ret);
/* Where a file goes in a folder that is laid out like /usr/lib/debug. g_free() it. */
char *debuginfod_cached_path(const char *cache, const char *build_id);
/* Tries each server in turn. ERROR_NOT_FOUND if all of them answered that they lack it. */
MUST_USE struct error *debuginfod_fetch(char *const *urls, const char *build_id, const char *cache);
