/* A cursor over untrusted bytes. Past the end it gives zeros and remembers, so check failed once, after reading. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct reader reader_over(const void *bytes, size_t size)
{
	return (struct reader){.at = bytes, .left = size};
}

/* Steps over size bytes and returns where they were, or NULL. They may be unaligned. */
static inline const void *reader_take(struct reader *reader, size_t size)
{
	if (reader->failed || size > reader->left) {
		reader->failed = true;
		return NULL;
	}
	const void *taken = reader->at;
	reader->at += size;
	reader->left -= size;
	return taken;
}

static inline bool reader_copy(struct reader *reader, void *to, size_t size)
{
	const void *from = reader_take(reader, size);
	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
	return !reader->failed;
}

static inline uint32_t reader_u32(struct reader *reader)
{
	uint32_t value;
	reader_copy(reader, &value, sizeof(value));
	return value;
}

static inline uint64_t reader_u64(struct reader *reader)
{
	uint64_t value;
	reader_copy(reader, &value, sizeof(value));
	return value;
}

/* A NUL-terminated string, in place; "" on failure. */
static inline const char *reader_string(struct reader *reader)
{
	const char *text = reader_take(reader, reader->left ? strnlen((const char *)reader->at, reader->left) + 1 : 1);
	return text ? text : "";
}
