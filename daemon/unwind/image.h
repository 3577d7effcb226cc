/* The bytes of an untrusted ELF file, found by address or by section. */
#pragma once

#include <gelf.h>

#include "common/error.h"
#include "common/reader.h"

/* Bytes of the file, with the ELF address of the first. Empty when what was asked for is not there. */
struct image_part {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

struct image {
	Elf *elf;
	struct image_part file;
	const Elf64_Phdr *segments;
	size_t segment_count;
	uint64_t entry;
	uint64_t code_start, code_end; /* Around all executable segments; less than 4 GiB apart. */
};

/* Maps the file; fd may be closed afterwards. */
MUST_USE struct error *image_open(int fd, struct image **ret);
void image_close(struct image *image); /* Accepts NULL. */
DEFINE_CLEANUP(struct image *, image_close);

struct image_part image_segment(const struct image *image, const Elf64_Phdr *segment);
/* From an address to the end of its segment. */
struct image_part image_from(const struct image *image, uint64_t address);
/* Decompressed if need be. */
struct image_part image_section(const struct image *image, const char *name);
const Elf64_Phdr *image_find_segment(const struct image *image, uint32_t type);

static inline struct image_part image_part_skip(struct image_part part, size_t size)
{
	if (size >= part.size)
		return (struct image_part){0};
	return (struct image_part){part.bytes + size, part.size - size, part.address + size};
}

static inline struct reader image_part_reader(struct image_part part)
{
	return reader_over(part.bytes, part.size);
}
