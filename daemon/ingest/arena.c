/* A sparse file of unwind tables that agents map read-only. */
#include "daemon/ingest/arena.h"

#include <fcntl.h>
#include <sys/mman.h>

#define TABLE_ALIGNMENT 64

struct table {
	struct arena *arena;
	enum code_range_kind kind;
	uint32_t offset;
};

struct arena {
	struct unwinder *unwinder;
	int fd;
	uint8_t *bytes;
	uint64_t size, used, version;
	GHashTable *tables; /* By the module's identity. */
};

struct error *arena_new(struct unwinder *unwinder, int fd, uint64_t size, struct arena **ret)
{
	CLEANUP(fd_close) int owned = fd;
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
	if (bytes == MAP_FAILED)
		return error_from_errno(errno, "map the unwind tables");
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL)) {
		struct error *err = error_from_errno(errno, "seal the unwind tables");
		munmap(bytes, size);
		return err;
	}
	*ret = g_rc_box_new(struct arena);
	**ret = (struct arena){
		.unwinder = unwinder,
		.fd = TAKE_FD(owned),
		.bytes = bytes,
		.size = size,
		.used = TABLE_ALIGNMENT,
		.tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
	return NULL;
}

struct arena *arena_ref(struct arena *arena)
{
	return g_rc_box_acquire(arena);
}

static void clear(void *data)
{
	struct arena *arena = data;
	g_hash_table_unref(arena->tables);
	munmap(arena->bytes, arena->size);
	close(arena->fd);
}

void arena_unref(struct arena *arena)
{
	if (arena)
		g_rc_box_release_full(arena, clear);
}

int arena_fd(const struct arena *arena)
{
	return arena->fd;
}

bool arena_is_filling(const struct arena *arena)
{
	return arena->used > arena->size / 2;
}

uint64_t arena_version(const struct arena *arena)
{
	return arena->version;
}

/* A table that does not fit stays pending, so its module's samples go on being finished by the daemon. */
static void on_table(void *context, GBytes *built)
{
	struct table *table = context;
	struct arena *arena = table->arena;
	size_t size = built ? g_bytes_get_size(built) : 0;
	if (!size) {
		table->kind = CODE_OPAQUE;
	} else if (size <= arena->size - arena->used) {
		memcpy(arena->bytes + arena->used, g_bytes_get_data(built, NULL), size);
		/* The pages stay in the file; only targets need them mapped. */
		madvise(arena->bytes, arena->size, MADV_DONTNEED);
		table->kind = CODE_TABLE;
		table->offset = arena->used;
		arena->used += (size + TABLE_ALIGNMENT - 1) / TABLE_ALIGNMENT * TABLE_ALIGNMENT;
	}
	arena->version++;
	arena_unref(arena);
}

void arena_find_table(struct arena *arena, struct module *module, struct code_range *range)
{
	const char *identity = module_info(module)->stored.identity;
	struct table *table = g_hash_table_lookup(arena->tables, identity);
	if (!table) {
		table = g_new(struct table, 1);
		*table = (struct table){.arena = arena_ref(arena), .kind = CODE_PENDING};
		g_hash_table_insert(arena->tables, g_strdup(identity), table);
		unwinder_build_table(arena->unwinder, module_fd(module), on_table, table);
	}
	range->kind = table->kind;
	range->table_offset = table->offset;
}
