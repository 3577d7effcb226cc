/* Which code lay where in a process at one reading of its maps. */
#include "daemon/ingest/layout.h"

#include <elf.h>

#define PAGE_DOWN(addr) ((addr) & ~(ARCH_PAGE_SIZE - 1))
#define PAGE_UP(addr) PAGE_DOWN((addr) + ARCH_PAGE_SIZE - 1)

static struct layout *allocate(size_t capacity)
{
	struct layout *layout = g_rc_box_new0(struct layout);
	layout->ranges = g_new0(struct layout_range, capacity + 1);
	return layout;
}

static struct module *open_module(struct symbols *symbols, const struct scan *scan, struct scanned *found,
				  const struct layout *previous)
{
	if (found->fd >= 0)
		return symbols_open_module(symbols, TAKE_FD(found->fd), found->file->path, scan->root_fd);
	const struct layout_range *known = previous ? layout_find(previous, found->mapping->start) : NULL;
	if (!known || !known->module || known->file.inode != found->file->inode ||
	    known->file.device != found->file->device)
		return NULL;
	return module_ref(known->module);
}

struct layout *layout_new(struct symbols *symbols, struct scan *scan, struct module *agent,
			  const struct layout *previous)
{
	struct layout *layout = allocate(scan->found->len);
	for (guint i = 0; i < scan->found->len; i++) {
		struct scanned *found = &g_array_index(scan->found, struct scanned, i);
		if (found->kind == SCANNED_JIT_DUMP)
			continue;
		struct layout_range *range = &layout->ranges[layout->count++];
		*range = (struct layout_range){
			.start = found->mapping->start,
			.end = found->mapping->end,
			.origin = found->is_exe ? ORIGIN_APP : ORIGIN_LIBRARY,
			.file = found->file ? *found->file : *found->mapping,
			.is_remapped = found->kind == SCANNED_ANONYMOUS,
		};
		range->file.path = NULL;
		if (found->kind == SCANNED_VDSO) {
			range->module = symbols_open_vdso(symbols);
			range->origin = ORIGIN_VDSO;
		} else if (found->kind == SCANNED_AGENT) {
			range->module = agent ? module_ref(agent) : NULL;
			range->origin = ORIGIN_PROFILER;
		} else if (found->file) {
			range->module = open_module(symbols, scan, found, previous);
		}
		if (!range->module)
			range->origin = range->is_remapped ? ORIGIN_JIT : ORIGIN_UNKNOWN;
	}
	return layout;
}

static bool is_in_code(const struct module_info *info, const struct layout_range *range, uint64_t bias)
{
	for (size_t i = 0; i < info->segment_count; i++) {
		const struct module_segment *segment = &info->segments[i];
		uint64_t start = PAGE_DOWN(segment->address) + bias,
			 end = PAGE_UP(segment->address + segment->memory_size) + bias;
		/* Huge pages take in some of what lies around the text. */
		if (segment->flags & PF_X && range->start < end && range->end > start)
			return true;
	}
	return false;
}

/* Segments can share a page of the file, at different addresses, so the offset alone does not say which one this is. */
static bool find_bias(struct layout_range *range)
{
	const struct module_info *info = module_info(range->module);
	uint64_t offset = range->file.file_offset;
	for (size_t i = 0; i < info->segment_count; i++) {
		const struct module_segment *segment = &info->segments[i];
		if (offset < PAGE_DOWN(segment->file_offset) || offset >= segment->file_offset + segment->file_size ||
		    range->file.executable != (bool)(segment->flags & PF_X))
			continue;
		range->bias = range->file.start - (segment->address - segment->file_offset + offset);
		if (is_in_code(info, range, range->bias))
			return true;
	}
	return false;
}

/* A library without a soname, as Debian's musl is, is needed by the name of its file. */
static bool goes_by(const struct module_info *info, const char *name)
{
	const char *slash = strrchr(info->stored.path, '/');
	return !g_strcmp0(info->soname ?: slash ? slash + 1 : NULL, name);
}

static void mark_needed(struct layout *layout, const struct layout_range *needer)
{
	for (char *const *name = module_info(needer->module)->needed; name && *name; name++) {
		for (size_t i = 0; i < layout->count; i++) {
			struct layout_range *range = &layout->ranges[i];
			if (range->can_unload && goes_by(module_info(range->module), *name)) {
				range->can_unload = false;
				mark_needed(layout, range);
			}
		}
	}
}

bool layout_complete(struct layout *layout)
{
	for (size_t i = 0; i < layout->count; i++)
		if (layout->ranges[i].module && !module_info(layout->ranges[i].module))
			return false;
	for (size_t i = 0; i < layout->count; i++) {
		struct layout_range *range = &layout->ranges[i];
		if (range->module && !find_bias(range)) {
			/* Some runtimes keep generated code in a memfd, mapped twice. */
			const struct module_info *info = module_info(range->module);
			bool generated = range->is_remapped || (!info->segment_count && range->file.deleted);
			range->origin = generated ? ORIGIN_JIT : ORIGIN_UNKNOWN;
			range->bias = 0;
			g_clear_pointer(&range->module, module_unref);
		}
		/* The loader is the one library that a process has before any other, needed by name or not. */
		range->can_unload = range->module && range->origin == ORIGIN_LIBRARY &&
				    !g_str_has_prefix(module_info(range->module)->soname ?: "", "ld-");
	}
	const struct layout_range *exe = layout_exe(layout);
	if (exe)
		mark_needed(layout, exe);
	return true;
}

struct layout *layout_ref(struct layout *layout)
{
	return g_rc_box_acquire(layout);
}

static void clear(void *data)
{
	struct layout *layout = data;
	for (size_t i = 0; i < layout->count; i++)
		module_unref(layout->ranges[i].module);
	g_free(layout->ranges);
}

void layout_unref(struct layout *layout)
{
	if (layout)
		g_rc_box_release_full(layout, clear);
}

struct layout *layout_filter(const struct layout *layout, bool (*keep)(const struct layout_range *, void *),
			     void *context)
{
	struct layout *kept = allocate(layout->count);
	for (size_t i = 0; i < layout->count; i++) {
		if (!keep(&layout->ranges[i], context))
			continue;
		kept->ranges[kept->count++] = layout->ranges[i];
		if (layout->ranges[i].module)
			module_ref(layout->ranges[i].module);
	}
	return kept;
}

/* The first range that ends after addr; one past the last, which is zeroed, if there is none. */
static struct layout_range *first_after(const struct layout *layout, uint64_t addr)
{
	size_t low = 0, high = layout->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (layout->ranges[middle].end > addr)
			high = middle;
		else
			low = middle + 1;
	}
	return &layout->ranges[low];
}

struct layout_range *layout_find(const struct layout *layout, uint64_t remote_addr)
{
	struct layout_range *range = first_after(layout, remote_addr);
	return range->end && range->start <= remote_addr ? range : NULL;
}

const struct layout_range *layout_overlap(const struct layout *layout, const struct layout_range *range)
{
	const struct layout_range *other = first_after(layout, range->start);
	return other->end && other->start < range->end ? other : NULL;
}

bool layout_same_code(const struct layout_range *a, const struct layout_range *b)
{
	return a->module == b->module && a->bias == b->bias && a->origin == b->origin;
}

bool layout_equal(const struct layout *a, const struct layout *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (a->ranges[i].start != b->ranges[i].start || a->ranges[i].end != b->ranges[i].end ||
		    !layout_same_code(&a->ranges[i], &b->ranges[i]))
			return false;
	return a->count == b->count;
}

const struct layout_range *layout_exe(const struct layout *layout)
{
	for (size_t i = 0; i < layout->count; i++)
		if (layout->ranges[i].origin == ORIGIN_APP)
			return &layout->ranges[i];
	return NULL;
}

GArray *layout_unwind_ranges(const struct layout *layout)
{
	GArray *ranges = g_array_sized_new(FALSE, FALSE, sizeof(struct unwind_range), layout->count);
	for (size_t i = 0; i < layout->count; i++) {
		const struct layout_range *from = &layout->ranges[i];
		struct unwind_range range = {.start = from->start, .end = from->end, .bias = from->bias, .fd = -1};
		if (from->module) {
			range.fd = module_fd(from->module);
			range.identity = module_info(from->module)->stored.identity;
		}
		if (from->origin != ORIGIN_UNKNOWN)
			g_array_append_val(ranges, range);
	}
	return ranges;
}
