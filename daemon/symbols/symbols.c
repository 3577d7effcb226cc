/* Knows every module in use, and has the frames that storage reports as new named. */
#include "daemon/symbols/symbols.h"

#include <xxhash.h>

#include "common/clock.h"
#include "common/log.h"
#include "daemon/symbols/module_private.h"
#include "daemon/symbols/name_queue.h"
#include "daemon/symbols/vdso.h"

/* An open file keeps its space and its mount in use, so one that nothing refers to is soon closed. */
#define LINGER_NS (2 * NS_PER_S)
#define RETRY_LINGER_NS (60 * NS_PER_S) /* Unless it is due for another attempt within this time. */
#define MAX_DESCRIBE_FAILURES 4
#define SWEEP_NS (3 * NS_PER_S)
/* How long a command waits for names and for lines, counted from when they were requested. */
#define NAMES_TIMEOUT_NS (30 * NS_PER_S)
#define LINES_TIMEOUT_NS (10 * NS_PER_S)
#define WAITER_POLL_US (250 * 1000)
/* After its first seconds a module gains few addresses. A request for each would be costly, so they are batched. */
#define NEW_MODULE_NS (10 * NS_PER_S)
#define GATHER_NS (6 * NS_PER_S)

struct names_waiter {
	int64_t since_ns;
	void (*done)(void *context);
	void *context;
};

struct symbols {
	struct storage *storage;
	void (*described)(void *context);
	void *context;
	struct name_queue *names, *lines;
	GHashTable *modules; /* By file_version. */
	struct module *vdso;
	GQueue waiters;
	sd_event_source *waiter_timer, *sweep, *gather;
	struct sweep *sweeping;
};

/* A commit in progress. Its callback may come after symbols_free(). */
struct sweep {
	struct symbols *symbols;
	int64_t released_before_ns;
};

struct description {
	struct symbols *symbols;
	struct module *module;
};

static void arm(sd_event_source *timer, uint64_t delay_us)
{
	sd_event_source_set_time(timer, g_get_monotonic_time() + delay_us);
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

/* On a grid, so that it shares a wake-up with the daemon's other timers. */
static void arm_on_grid(sd_event_source *timer, int64_t period_ns)
{
	sd_event_source_set_time(timer, clock_next_multiple_ns(clock_monotonic_ns(), period_ns) / NS_PER_US);
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void start_queues(struct symbols *symbols)
{
	sd_event_source_set_enabled(symbols->gather, SD_EVENT_OFF);
	name_queue_start(symbols->names);
	name_queue_start(symbols->lines);
}

static int on_gathered(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *symbols)
{
	start_queues(symbols);
	return 0;
}

static int on_waiter_timer(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
	struct symbols *symbols = context;
	struct names_waiter *first = g_queue_peek_head(&symbols->waiters);
	if (!first)
		return 0;
	int64_t now_ns = clock_monotonic_ns();
	if (name_queue_has_work(symbols->names, now_ns - NAMES_TIMEOUT_NS, first->since_ns) ||
	    name_queue_has_work(symbols->lines, now_ns - LINES_TIMEOUT_NS, first->since_ns)) {
		arm(symbols->waiter_timer, WAITER_POLL_US);
		return 0;
	}
	name_queue_note_unfinished(symbols->names, first->since_ns);
	name_queue_note_unfinished(symbols->lines, first->since_ns);
	g_autofree struct names_waiter *waiter = g_queue_pop_head(&symbols->waiters);
	arm(symbols->waiter_timer, 0);
	waiter->done(waiter->context);
	return 0;
}

static void on_progress(void *context)
{
	struct symbols *symbols = context;
	if (symbols->waiters.length)
		arm(symbols->waiter_timer, 0);
}

void symbols_wait_for_names(struct symbols *symbols, void (*done)(void *context), void *context)
{
	start_queues(symbols);
	struct names_waiter waiter = {clock_monotonic_ns(), done, context};
	g_queue_push_tail(&symbols->waiters, g_memdup2(&waiter, sizeof(waiter)));
	arm(symbols->waiter_timer, 0);
}

/* Several files can have one identity, as in containers. The oldest is the likeliest to be in a cache. */
static struct module *best_module(const struct symbols *symbols, const char *identity)
{
	struct module *best = NULL, *module;
	int best_score = -1;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, symbols->modules);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&module)) {
		if (g_strcmp0(module->info.stored.identity, identity) != 0)
			continue;
		int score = 4 * !module->is_overwritten + 2 * !module->attempts[QUEUE_DEBUG].is_paused +
			    (module->root_fd < 0);
		if (score > best_score || (score == best_score && module->serial < best->serial)) {
			best = module;
			best_score = score;
		}
	}
	return best;
}

static void on_unnamed(void *context, const char *identity, const uint64_t *addresses, size_t count)
{
	struct symbols *symbols = context;
	struct module *module = best_module(symbols, identity);
	if (!module)
		return;
	name_queue_add(symbols->names, module, addresses, count);
	name_queue_add(symbols->lines, module, addresses, count);
	if (clock_monotonic_ns() < module->opened_ns + NEW_MODULE_NS)
		start_queues(symbols);
	else if (sd_event_source_get_enabled(symbols->gather, NULL) == 0)
		arm_on_grid(symbols->gather, GATHER_NS);
}

static gboolean is_released(UNUSED void *key, void *value, void *before_ns)
{
	const struct module *module = value;
	int64_t needed_ns = module->released_ns;
	for (size_t i = 0; i < G_N_ELEMENTS(module->attempts); i++)
		if (module->attempts[i].retry_ns < module->released_ns + RETRY_LINGER_NS)
			needed_ns = MAX(needed_ns, module->attempts[i].retry_ns + SWEEP_NS);
	return !module->references && needed_ns < *(const int64_t *)before_ns;
}

static void describe(struct symbols *symbols, struct module *module);

static void retry_if_due(UNUSED void *key, void *value, void *context)
{
	struct symbols *symbols = context;
	struct module *module = value;
	for (struct module_attempts *attempts = module->attempts; attempts < module->attempts + 2; attempts++) {
		if (!attempts->is_paused || !attempts->retry_ns || attempts->retry_ns > clock_monotonic_ns())
			continue;
		attempts->is_paused = false;
		if (module_info(module))
			storage_revisit(symbols->storage, module->identity);
		else
			describe(symbols, module);
	}
}

/* The commit has reported all new frames, so any module that still has frames to name is now held by a queue. */
static void on_swept(void *context, const struct error *err)
{
	g_autofree struct sweep *sweep = context;
	struct symbols *symbols = sweep->symbols;
	if (!symbols)
		return;
	symbols->sweeping = NULL;
	if (!err)
		g_hash_table_foreach_remove(symbols->modules, is_released, &sweep->released_before_ns);
}

static int on_sweep(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
	struct symbols *symbols = context;
	struct sweep sweep = {symbols, clock_monotonic_ns() - LINGER_NS};
	if (g_hash_table_size(symbols->modules) > (symbols->vdso ? 1 : 0))
		arm_on_grid(symbols->sweep, SWEEP_NS);
	g_hash_table_foreach(symbols->modules, retry_if_due, symbols);
	if (!symbols->sweeping && g_hash_table_find(symbols->modules, is_released, &sweep.released_before_ns)) {
		symbols->sweeping = g_memdup2(&sweep, sizeof(sweep));
		storage_commit(symbols->storage, on_swept, symbols->sweeping);
	}
	return 0;
}

static guint hash_version(const void *version)
{
	return XXH3_64bits(version, sizeof(struct file_version));
}

static gboolean equal_versions(const void *a, const void *b)
{
	return file_version_equal(a, b);
}

struct symbols *symbols_new(sd_event *event, struct storage *storage, void (*described)(void *context), void *context)
{
	struct symbols *symbols = g_new0(struct symbols, 1);
	symbols->storage = storage;
	symbols->described = described;
	symbols->context = context;
	symbols->names = name_queue_new(event, storage, QUEUE_SYMBOLS, on_progress, symbols);
	symbols->lines = name_queue_new(event, storage, QUEUE_DEBUG, on_progress, symbols);
	symbols->modules = g_hash_table_new_full(hash_version, equal_versions, NULL, (GDestroyNotify)module_free);
	if (sd_event_add_time(event, &symbols->waiter_timer, CLOCK_MONOTONIC, 0, 1, on_waiter_timer, symbols) < 0 ||
	    sd_event_add_time(event, &symbols->gather, CLOCK_MONOTONIC, 0, 0, on_gathered, symbols) < 0 ||
	    sd_event_add_time(event, &symbols->sweep, CLOCK_MONOTONIC, 0, 0, on_sweep, symbols) < 0)
		g_error("no memory for an event source");
	storage_on_unnamed(storage, on_unnamed, symbols);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	storage_on_unnamed(symbols->storage, NULL, NULL);
	if (symbols->sweeping)
		symbols->sweeping->symbols = NULL;
	name_queue_free(symbols->names);
	name_queue_free(symbols->lines);
	g_queue_clear_full(&symbols->waiters, g_free);
	sd_event_source_disable_unref(symbols->waiter_timer);
	sd_event_source_disable_unref(symbols->sweep);
	sd_event_source_disable_unref(symbols->gather);
	g_hash_table_unref(symbols->modules);
	g_free(symbols);
}

static void on_described(void *context, const struct error *err, GBytes *reply)
{
	g_autofree struct description *description = context;
	struct module *module = description->module;
	module_unref(module);
	/* Its targets wait meanwhile, so the attempts are few. */
	struct module_attempts *attempts = &module->attempts[QUEUE_SYMBOLS];
	bool may_pass = err && (error_kind(err) == ERROR_BUSY || error_kind(err) == ERROR_FAILED);
	if (may_pass && ++attempts->failures < MAX_DESCRIBE_FAILURES) {
		attempts->is_paused = true;
		attempts->retry_ns = clock_monotonic_ns();
		return;
	}
	*attempts = (struct module_attempts){0};
	module->info.failure = may_pass ? g_strdup(error_message(err)) : NULL;
	module_describe(module, reply);
	if (err && error_kind(err) == ERROR_GONE)
		return;
	/* Runtimes map generated code from files that are not ELF. */
	if (err)
		log_about(error_kind(err) == ERROR_INVALID || error_kind(err) == ERROR_NOT_FOUND ? LOG_DEBUG
												 : LOG_WARNING,
			  0, "no names for %s: %s", module->path, error_message(err));
	if (module->unstripped)
		name_queue_revisit(description->symbols->lines, module, module->version.size);
	description->symbols->described(description->symbols->context);
}

static void describe(struct symbols *symbols, struct module *module)
{
	struct description description = {symbols, module_ref(module)};
	worker_ask(name_queue_worker(symbols->names), WORKER_DESCRIBE_MODULE, NULL, &module->fd, 1, on_described,
		   g_memdup2(&description, sizeof(description)));
}

struct module *symbols_open_module(struct symbols *symbols, int fd, const char *path, int root_fd)
{
	struct file_version version = held_file_version(fd);
	struct module *module = g_hash_table_lookup(symbols->modules, &version);
	if (module) {
		held_file_close(fd);
		return module_ref(module);
	}
	module = module_new(fd, path, root_fd);
	g_hash_table_insert(symbols->modules, &module->version, module);
	if (sd_event_source_get_enabled(symbols->sweep, NULL) == 0)
		arm_on_grid(symbols->sweep, SWEEP_NS);
	describe(symbols, module);
	return module;
}

struct module *symbols_open_vdso(struct symbols *symbols)
{
	if (!symbols->vdso)
		symbols->vdso = symbols_open_module(symbols, held_file_adopt(vdso_open()), VDSO_PATH, -1);
	return module_ref(symbols->vdso);
}
