/* Has script frames named by their runtime, and caches the names. */
#include "daemon/script/names.h"

#include <xxhash.h>

#include "common/clock.h"
#include "common/interned.h"
#include "common/loops.h"
#include "daemon/job/job.h"
#include "daemon/script/scripts_private.h"

#define MAX_CACHED 65536
#define MAX_TEXT_BYTES 1024
/* A job names no more frames past this much text, and the cache is emptied past it. Text that repeats counts each time.
 */
#define MAX_CACHED_BYTES (32 << 20)
#define TIMEOUT_US (3 * G_USEC_PER_SEC)
/* A name that is still partial after this many tries will stay so, and each try costs a job. */
#define MAX_PARTIAL_NAMINGS 8

struct cached_name {
	uint64_t words[SCRIPT_FRAME_WORDS]; /* The key, so it comes first. */
	int64_t answered_ns; /* 0 while it waits for a job. The rest is then that job's. */
	bool is_named;
	bool is_final; /* The runtime will not be asked about it again. */
	uint8_t partial_namings; /* How many tries have left its name partial. */
	struct script_name name;
};

struct name_waiter {
	const struct script_stack *stack;
	int64_t since_ns;
	void (*done)(void *context);
	void *context;
};

struct script_name_cache {
	GHashTable *set; /* Of struct cached_name. */
	GPtrArray *wanted, *naming; /* The second is the job's, or NULL. */
	GQueue waiters;
	sd_event_source *timeout;
	bool has_hung;
	size_t text_bytes, named_bytes; /* The second is the job's. */
};

struct script_naming {
	struct script_definitions *definitions;
	GPtrArray *held; /* The GBytes of the definitions that were lent. */
	struct script_place places[SCRIPT_MAX_PLACES];
	size_t count;
	bool is_stub, is_plumbing, is_partial;
};

static char *intern(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, MAX_TEXT_BYTES));
	return interned_new(valid);
}

void script_naming_add(struct script_naming *naming, const char *function, const char *file, uint32_t line)
{
	if (naming->count < SCRIPT_MAX_PLACES)
		naming->places[naming->count++] =
			(struct script_place){intern(function), file && *file ? intern(file) : NULL, line};
}

void script_naming_add_stub(struct script_naming *naming, const char *name)
{
	naming->is_stub = true;
	script_naming_add(naming, name, NULL, 0);
}

void script_naming_add_plumbing(struct script_naming *naming, const char *name)
{
	naming->is_plumbing = true;
	script_naming_add_stub(naming, name);
}

void script_naming_mark_partial(struct script_naming *naming)
{
	naming->is_partial = true;
}

struct reader script_naming_definition(struct script_naming *naming, uint64_t key)
{
	GBytes *bytes = script_definitions_get(naming->definitions, key);
	if (!bytes)
		return READER_NONE;
	g_ptr_array_add(naming->held, bytes);
	return reader_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

void scripts_take_definitions(struct scripts *scripts, struct reader definitions)
{
	for (struct script_definition head;
	     scripts_process(scripts) && reader_copy(&definitions, &head, sizeof(head));) {
		const void *bytes = reader_take(&definitions, head.size);
		if (bytes)
			script_definitions_add(scripts->definitions, head.key, bytes, head.size);
	}
}

static void clear_name(struct script_name *name)
{
	for (size_t i = 0; i < name->count; i++) {
		interned_release(name->places[i].function);
		if (name->places[i].file)
			interned_release(name->places[i].file);
	}
	g_free((void *)name->places);
	*name = (struct script_name){0};
}

static struct error *name_frames(UNUSED struct job *job, void *context)
{
	const struct scripts *scripts = context;
	g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	FOR_EACH_POINTER (struct cached_name, cached, scripts->names->naming) {
		struct script_naming naming = {.definitions = scripts->definitions, .held = held};
		bool is_named = scripts->names->named_bytes < MAX_CACHED_BYTES &&
				scripts->runtime->name(&scripts->process, cached->words, &naming);
		for (size_t i = 0; i < naming.count; i++)
			scripts->names->named_bytes +=
				strlen(naming.places[i].function) + strlen(naming.places[i].file ?: "");
		struct script_name name = {g_memdup2(naming.places, naming.count * sizeof(*naming.places)),
					   naming.count, naming.is_stub, naming.is_plumbing};
		/* An earlier, partial name is better than none. */
		clear_name(is_named ? &cached->name : &name);
		if (is_named)
			cached->name = name;
		cached->is_named |= is_named;
		cached->is_final = cached->is_named && ((is_named && !naming.is_partial) ||
							++cached->partial_namings == MAX_PARTIAL_NAMINGS);
		g_ptr_array_set_size(held, 0);
	}
	return NULL;
}

static void resume_waiters(struct script_name_cache *cache)
{
	for (size_t left = cache->waiters.length; left && cache->waiters.length; left--) {
		g_autofree struct name_waiter *waiter = g_queue_pop_head(&cache->waiters);
		if (scripts_load_names(waiter->stack, waiter->since_ns))
			waiter->done(waiter->context);
		else
			g_queue_push_tail(&cache->waiters, TAKE(waiter));
	}
}

void scripts_await_names(const struct script_stack *stack, void (*done)(void *context), void *context)
{
	struct name_waiter waiter = {stack, clock_monotonic_ns(), done, context};
	if (scripts_load_names(stack, waiter.since_ns))
		done(context);
	else
		g_queue_push_tail(&stack->scripts->names->waiters, g_memdup2(&waiter, sizeof(waiter)));
}

static int on_timeout(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
	struct scripts *scripts = context;
	scripts->names->has_hung = true;
	resume_waiters(scripts->names);
	scripts->setup.progressed(scripts->setup.context);
	return 0;
}

static gboolean is_answered(void *cached, UNUSED void *value, UNUSED void *context)
{
	return ((const struct cached_name *)cached)->answered_ns != 0;
}

static void start_naming(struct scripts *scripts);

static void on_named(void *context, struct error *err)
{
	struct scripts *scripts = context;
	struct script_name_cache *cache = scripts->names;
	error_free(err);
	if (g_hash_table_size(cache->set) >= MAX_CACHED || cache->text_bytes >= MAX_CACHED_BYTES) {
		g_hash_table_foreach_remove(cache->set, is_answered, NULL);
		cache->text_bytes = 0;
	}
	cache->text_bytes += cache->named_bytes;
	cache->named_bytes = 0;
	int64_t now_ns = clock_monotonic_ns();
	FOR_EACH_POINTER (struct cached_name, cached, cache->naming)
		cached->answered_ns = now_ns;
	g_clear_pointer(&cache->naming, g_ptr_array_unref);
	cache->timeout = sd_event_source_disable_unref(cache->timeout);
	cache->has_hung = false;
	if (scripts->setup.progressed) {
		start_naming(scripts);
		resume_waiters(cache);
		scripts->setup.progressed(scripts->setup.context);
	}
	scripts_unref(scripts);
}

static void start_naming(struct scripts *scripts)
{
	static const struct job_calls calls = {.run = name_frames, .done = on_named, .shares_thread = true};
	struct script_name_cache *cache = scripts->names;
	if (cache->naming || !cache->wanted->len)
		return;
	cache->naming = cache->wanted;
	cache->wanted = g_ptr_array_new();
	sd_event_add_time_relative(scripts->setup.event, &cache->timeout, CLOCK_MONOTONIC, TIMEOUT_US, 0, on_timeout,
				   scripts);
	job_start(scripts->setup.event, &calls, scripts_ref(scripts));
}

/* Returns whether there is nothing to wait for. */
static bool want(struct script_name_cache *cache, const struct script_frame *frame, int64_t since_ns)
{
	struct cached_name *cached = g_hash_table_lookup(cache->set, frame->words);
	if (cached && (!cached->answered_ns || cached->is_final || cached->answered_ns >= since_ns))
		return cached->answered_ns != 0;
	if (cache->wanted->len >= MAX_CACHED)
		return false;
	if (!cached) {
		cached = g_new0(struct cached_name, 1);
		memcpy(cached->words, frame->words, sizeof(cached->words));
		g_hash_table_add(cache->set, cached);
	}
	cached->answered_ns = 0;
	g_ptr_array_add(cache->wanted, cached);
	return false;
}

bool scripts_load_names(const struct script_stack *stack, int64_t since_ns)
{
	struct scripts *scripts = stack->scripts;
	if (!stack->count || !scripts_process(scripts) || !scripts->setup.progressed || scripts->names->has_hung)
		return true;
	bool is_loaded = true;
	for (size_t i = 0; i < stack->count; i++)
		is_loaded &= want(scripts->names, &stack->frames[i], since_ns);
	start_naming(scripts);
	return is_loaded;
}

const struct script_name *scripts_name(const struct scripts *scripts, const struct script_frame *frame)
{
	const struct cached_name *cached = g_hash_table_lookup(scripts->names->set, frame->words);
	return cached && cached->answered_ns && cached->is_named ? &cached->name : NULL;
}

static guint hash_words(const void *words)
{
	return (guint)XXH3_64bits(words, SCRIPT_FRAME_WORDS * sizeof(uint64_t));
}

static gboolean equal_words(const void *a, const void *b)
{
	return !memcmp(a, b, SCRIPT_FRAME_WORDS * sizeof(uint64_t));
}

static void free_cached(void *cached)
{
	clear_name(&((struct cached_name *)cached)->name);
	g_free(cached);
}

struct script_name_cache *script_name_cache_new(void)
{
	struct script_name_cache *cache = g_new0(struct script_name_cache, 1);
	cache->set = g_hash_table_new_full(hash_words, equal_words, free_cached, NULL);
	cache->wanted = g_ptr_array_new();
	return cache;
}

void script_name_cache_stop(struct script_name_cache *cache)
{
	resume_waiters(cache);
	cache->timeout = sd_event_source_disable_unref(cache->timeout);
}

void script_name_cache_free(struct script_name_cache *cache)
{
	g_hash_table_unref(cache->set);
	g_ptr_array_unref(cache->wanted);
	g_free(cache);
}
