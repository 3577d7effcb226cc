/* Errors that carry their cause. A function that can fail returns one, or NULL on success. */
#pragma once

#include "common/cleanup.h"

enum error_kind {
	ERROR_FAILED, /* Anything that no caller tells apart. */
	ERROR_USAGE, /* The command line is wrong: exit status 2. */
	ERROR_INVALID, /* Malformed input. */
	ERROR_NOT_FOUND,
	ERROR_DENIED,
	ERROR_BUSY, /* May work if tried again. */
	ERROR_GONE, /* The process or thread has ended. */
	ERROR_FULL, /* No room on the disk or under a limit. */
	ERROR_UNSUPPORTED,
};

struct error;

MUST_USE struct error *error_new(enum error_kind kind, const char *format, ...) G_GNUC_PRINTF(2, 3)
	__attribute__((returns_nonnull));
/* "what was tried: strerror(number)", with the kind that fits the number. */
MUST_USE struct error *error_from_errno(int number, const char *format, ...) G_GNUC_PRINTF(2, 3)
	__attribute__((returns_nonnull));
/* Puts "what was tried: " before the message and returns err. Passes NULL through. */
MUST_USE struct error *error_wrap(struct error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);
MUST_USE struct error *error_copy(const struct error *err); /* Passes NULL through. */

enum error_kind error_kind(const struct error *err);
/* May hold text from a target: print it through log.h or text_printable(). */
const char *error_message(const struct error *err);
void error_free(struct error *err); /* Accepts NULL. */
DEFINE_CLEANUP(struct error *, error_free);

/* Returns from the caller with the call's error, if it has one. */
#define TRY(call) \
	do { \
		struct error *try_error = (call); \
		if (try_error) \
			return try_error; \
	} while (0)
