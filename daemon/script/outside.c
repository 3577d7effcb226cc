/* Runs a runtime's walk in the daemon. */
#include "daemon/script/outside.h"

#include "common/loops.h"
#include "daemon/script/scripts_private.h"
#include "daemon/target/pthread.h"

/* No page is smaller, so a block can be read whole or not at all. */
#define BLOCK_BYTES 4096
/* Past this many, words are read one by one. A list of 10,000 threads lies in more. */
#define MAX_BLOCKS 4096
/* A copy may end before the stack does. What lies just beyond it has changed since, and must not be read. */
#define BYTES_BEYOND_COPY (64 * 1024UL)

struct stack_word {
	uint64_t remote_addr, value;
};

struct script_snapshot {
	GArray *stack_words; /* Of struct stack_word: what was read from the copy. */
	bool is_incomplete;
	size_t count;
	struct script_frame frames[];
};

struct script_reader {
	struct script_capture capture; /* First, so that the functions below can find the rest. */
	struct scripts *scripts;
	const struct address_space *space;
	GHashTable *blocks; /* From an address to the bytes there, or to NULL if they are unreadable. */
	uint64_t stack_addr;
	struct reader stack;
	GArray *stack_words;
};

static const uint64_t *block_at(struct script_reader *reader, uint64_t start)
{
	void *block = NULL;
	if (g_hash_table_lookup_extended(reader->blocks, GSIZE_TO_POINTER(start), NULL, &block))
		return block;
	block = g_malloc(BLOCK_BYTES);
	if (target_read(reader->scripts->process.target, start, block, BLOCK_BYTES) != BLOCK_BYTES)
		g_clear_pointer(&block, g_free);
	g_hash_table_insert(reader->blocks, GSIZE_TO_POINTER(start), block);
	return block;
}

static bool read_copy(struct reader copy, uint64_t offset, uint64_t *word)
{
	struct reader at = reader_part(copy, offset, SIZE_MAX);
	return reader_copy(&at, word, sizeof(*word));
}

bool script_read(struct script_capture *capture, uint64_t addr, uint64_t *word)
{
	struct script_reader *reader = (struct script_reader *)capture;
	if (addr % sizeof(*word))
		return false;
	if (reader->stack.left && addr - reader->stack_addr < reader->stack.left + BYTES_BEYOND_COPY) {
		if (!read_copy(reader->stack, addr - reader->stack_addr, word))
			return false;
		g_array_append_vals(reader->stack_words, &(struct stack_word){addr, *word}, 1);
		return true;
	}
	uint64_t start = addr - addr % BLOCK_BYTES;
	if (g_hash_table_size(reader->blocks) >= MAX_BLOCKS &&
	    !g_hash_table_contains(reader->blocks, GSIZE_TO_POINTER(start)))
		return target_read(reader->scripts->process.target, addr, word, sizeof(*word)) == sizeof(*word);
	const uint64_t *block = block_at(reader, start);
	if (block)
		*word = block[addr % BLOCK_BYTES / sizeof(*word)];
	return block;
}

uint64_t script_code_at(struct script_capture *capture, uint64_t addr)
{
	const struct address_space *space = ((struct script_reader *)capture)->space;
	const struct code_region *region = space ? address_space_find(space, addr) : NULL;
	if (!region || !region->module)
		return region && region->origin == ORIGIN_JIT ? SCRIPT_CODE_GENERATED : 0;
	const struct code_region *home = address_space_find(space, capture->layout->stepped[0].start);
	return home && home->module == region->module ? addr - region->bias + home->bias : 0;
}

bool script_is_own_thread(struct script_capture *capture, uint64_t pthread)
{
	const struct target *target = ((struct script_reader *)capture)->scripts->process.target;
	return capture->tid && (uint32_t)target_pthread_tid(target, pthread) == capture->tid;
}

bool script_is_defined(struct script_capture *capture, uint64_t key)
{
	return script_definitions_are_current(((struct script_reader *)capture)->scripts->definitions, key);
}

void script_note_defined(struct script_capture *capture, const struct script_definition *definition)
{
	script_definitions_add(((struct script_reader *)capture)->scripts->definitions, definition->key, definition + 1,
			       definition->size);
	capture->definition_words = 0;
}

/* Gives the shared hints the value that is passed, and returns what they were. */
static uint64_t *swap_hints(struct scripts *scripts, uint64_t *hints)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scripts->hints_lock);
	uint64_t *before = scripts->hints;
	scripts->hints = hints;
	return before;
}

struct script_reader *script_reader_new(struct scripts *scripts, enum script_source source, pid_t ns_tid)
{
	struct script_reader *reader = g_new(struct script_reader, 1);
	*reader = (struct script_reader){
		.capture = {.layout = &scripts->process.layout,
			    .source = source,
			    .tid = ns_tid,
			    .hints = swap_hints(scripts, NULL) ?: g_new0(uint64_t, SCRIPT_HINT_WORDS),
			    .frames = g_new(struct script_frame, SCRIPT_MAX_FRAMES),
			    .definitions = g_malloc(SCRIPT_DEFINITION_BYTES)},
		.scripts = scripts_ref(scripts),
		.blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.stack_words = g_array_new(FALSE, FALSE, sizeof(struct stack_word)),
	};
	return reader;
}

void script_reader_use_copy(struct script_reader *reader, uint64_t stack_addr, const void *copy, size_t size)
{
	reader->stack_addr = stack_addr;
	reader->stack = reader_over(copy, size);
}

void script_reader_use_space(struct script_reader *reader, const struct address_space *space)
{
	reader->space = space;
}

struct script_capture *script_reader_capture(struct script_reader *reader)
{
	return &reader->capture;
}

struct script_snapshot *script_reader_finish(struct script_reader *reader)
{
	const struct script_capture *capture = &reader->capture;
	struct script_snapshot *snapshot = NULL;
	if (capture->frame_count || capture->is_incomplete) {
		size_t size = capture->frame_count * sizeof(*capture->frames);
		snapshot = g_atomic_rc_box_alloc(sizeof(*snapshot) + size);
		*snapshot = (struct script_snapshot){g_array_ref(reader->stack_words), capture->is_incomplete,
						     capture->frame_count};
		memcpy(snapshot->frames, capture->frames, size);
	}
	g_free(swap_hints(reader->scripts, capture->hints));
	g_free(capture->frames);
	g_free(capture->definitions);
	g_array_unref(reader->stack_words);
	g_hash_table_unref(reader->blocks);
	scripts_unref(reader->scripts);
	g_free(reader);
	return snapshot;
}

pid_t scripts_ns_tid(const struct scripts *scripts, pid_t tid)
{
	const struct target *target = scripts->process.target;
	if (!tid || !target_status(target)->in_pid_namespace)
		return tid;
	struct proc_status status;
	CLEANUP(error_free) struct error *err = proc_status(target_proc_fd(target), tid, &status);
	return err ? 0 : status.ns_tid;
}

struct script_snapshot *scripts_read_still_thread(struct scripts *scripts, pid_t tid)
{
	const struct script_process *process = scripts_process(scripts);
	if (!process || process->layout.method != SCRIPT_OWN_STACK)
		return NULL;
	struct script_reader *reader = script_reader_new(scripts, SCRIPT_STILL_THREAD, scripts_ns_tid(scripts, tid));
	script_walk(&reader->capture);
	return script_reader_finish(reader);
}

struct script_snapshot *script_snapshot_ref(struct script_snapshot *snapshot)
{
	return snapshot ? g_atomic_rc_box_acquire(snapshot) : NULL;
}

static void clear_snapshot(void *snapshot)
{
	g_array_unref(((struct script_snapshot *)snapshot)->stack_words);
}

void script_snapshot_unref(struct script_snapshot *snapshot)
{
	if (snapshot)
		g_atomic_rc_box_release_full(snapshot, clear_snapshot);
}

struct script_stack script_snapshot_stack(struct scripts *scripts, const struct script_snapshot *snapshot)
{
	if (!snapshot)
		return (struct script_stack){0};
	return (struct script_stack){scripts, snapshot->frames, snapshot->count, snapshot->is_incomplete};
}

bool script_snapshot_equal(const struct script_snapshot *a, const struct script_snapshot *b)
{
	return a == b || (a && b && a->count == b->count && a->is_incomplete == b->is_incomplete &&
			  !memcmp(a->frames, b->frames, a->count * sizeof(*a->frames)));
}

bool script_snapshot_matches(const struct script_snapshot *snapshot, uint64_t stack_addr, const void *copy, size_t size)
{
	if (!snapshot)
		return true;
	FOR_EACH_ELEMENT (const struct stack_word, seen, snapshot->stack_words) {
		uint64_t word;
		/* The red zone, below the stack pointer, holds nothing that lasts. */
		if (seen->remote_addr >= stack_addr &&
		    (!read_copy(reader_over(copy, size), seen->remote_addr - stack_addr, &word) || word != seen->value))
			return false;
	}
	return true;
}
