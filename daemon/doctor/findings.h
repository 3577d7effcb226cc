/* What `profctl doctor` prints: a JSON array of objects with check, result and detail. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/error.h"

enum finding_result {
	FINDING_OK,
	FINDING_WARNING, /* It degrades recordings, or stops some. */
	FINDING_PROBLEM, /* It stops the recording. */
};

/* The detail says what was found and then, after a semicolon, what to do. It may hold any bytes. */
void findings_add(json_t *findings, const char *check, enum finding_result result, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
/* Takes err, and adds it as a problem. Returns whether there was one. */
bool findings_add_error(json_t *findings, const char *check, struct error *err);
