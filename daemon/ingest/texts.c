/* Reads the strings that a target has given only the address of. */
#include "daemon/ingest/texts.h"

#include <elf.h>

#define MAX_KEPT 4096

struct texts {
	int mem_fd;
	struct layout *layout; /* What known is good for. */
	GHashTable *known; /* From address to text. */
	char buffer[TEXTS_MAX_LENGTH + 1];
};

static bool read_literal(struct texts *texts, uint64_t remote_addr)
{
	for (size_t i = 0; texts->layout && i < texts->layout->count; i++) {
		const struct layout_range *range = &texts->layout->ranges[i];
		const struct module_info *info = range->module ? module_info(range->module) : NULL;
		for (size_t j = 0; info && j < info->segment_count; j++) {
			const struct module_segment *segment = &info->segments[j];
			uint64_t offset = remote_addr - range->bias - segment->address;
			if (offset < segment->file_size && !(segment->flags & PF_W))
				return pread(module_fd(range->module), texts->buffer, TEXTS_MAX_LENGTH,
					     (off_t)(segment->file_offset + offset)) > 0;
		}
	}
	return false;
}

const char *texts_read(struct texts *texts, struct layout *layout, uint64_t remote_addr)
{
	if ((layout && layout != texts->layout) || g_hash_table_size(texts->known) > MAX_KEPT) {
		g_hash_table_remove_all(texts->known);
		layout_unref(texts->layout);
		texts->layout = layout ? layout_ref(layout) : NULL;
	}
	const char *known = g_hash_table_lookup(texts->known, GSIZE_TO_POINTER(remote_addr));
	if (known)
		return known;
	memset(texts->buffer, 0, sizeof(texts->buffer));
	if (!read_literal(texts, remote_addr) &&
	    pread(texts->mem_fd, texts->buffer, TEXTS_MAX_LENGTH, (off_t)remote_addr) <= 0)
		return FUNCTION_UNKNOWN;
	g_hash_table_insert(texts->known, GSIZE_TO_POINTER(remote_addr), g_strdup(texts->buffer));
	return texts->buffer;
}

struct texts *texts_new(int mem_fd)
{
	struct texts *texts = g_new0(struct texts, 1);
	texts->mem_fd = mem_fd;
	texts->known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return texts;
}

void texts_free(struct texts *texts)
{
	if (!texts)
		return;
	layout_unref(texts->layout);
	g_hash_table_unref(texts->known);
	g_free(texts);
}
