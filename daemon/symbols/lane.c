/* A worker, and the addresses that wait for it to name them. */
#include "daemon/symbols/lane.h"

#include <xxhash.h>

#include "common/clock.h"
#include "common/log.h"
#include "daemon/symbols/lookup.h"
#include "daemon/symbols/module_private.h"

#define DEBUG_MEMORY_MIB 1024
#define DEBUG_DEADLINE_S 180
#define MAX_REVISITED 65536
#define SEPARATE_FILE 0
#define MAX_TASKS 4096 /* 64 MiB of addresses. profctl symbolize can name what does not fit. */

struct task {
	struct module *module;
	GArray *addresses;
	int64_t started_ns; /* 0 while it is being gathered. */
	bool with_file;
};

/* One lookup runs at a time, or the worker might drop a module from its cache between two rounds. */
struct lane {
	sd_event *event;
	struct storage *storage;
	enum lane_kind kind;
	struct worker *worker;
	void (*progress)(void *context);
	void *context;
	GHashTable *revisited; /* Hashes of a module with a source. */
	GQueue tasks;
	struct lookup *lookup; /* For the first task. */
};

static void task_free(void *data)
{
	struct task *task = data;
	module_unref(task->module);
	g_array_unref(task->addresses);
	g_free(task);
}

struct lane *lane_new(sd_event *event, struct storage *storage, enum lane_kind kind, void (*progress)(void *context),
		      void *context)
{
	struct lane *lane = g_new(struct lane, 1);
	*lane = (struct lane){
		.event = event,
		.storage = storage,
		.kind = kind,
		.worker = worker_new(event, kind == LANE_DEBUG ? "debug" : "symbols"),
		.revisited = g_hash_table_new(NULL, NULL),
		.progress = progress,
		.context = context,
	};
	if (kind == LANE_DEBUG)
		worker_set_limits(lane->worker, DEBUG_MEMORY_MIB, DEBUG_DEADLINE_S);
	return lane;
}

void lane_free(struct lane *lane)
{
	if (!lane)
		return;
	lookup_free(lane->lookup);
	worker_free(lane->worker);
	g_queue_clear_full(&lane->tasks, task_free);
	g_hash_table_unref(lane->revisited);
	g_free(lane);
}

struct worker *lane_worker(const struct lane *lane)
{
	return lane->worker;
}

void lane_revisit(struct lane *lane, const struct module *module, uint64_t source)
{
	const char *identity = module->info.stored.identity;
	if (g_hash_table_size(lane->revisited) >= MAX_REVISITED)
		g_hash_table_remove_all(lane->revisited);
	if (g_hash_table_add(lane->revisited,
			     GSIZE_TO_POINTER(XXH3_64bits_withSeed(identity, strlen(identity), source))))
		storage_revisit(lane->storage, identity);
}

static void store(const struct lane *lane, const struct task *task, const struct answers *answers)
{
	/* Without more to go on, the other lane has said the same. */
	enum name_level beyond_symbols = answers->from_separate_file ? NAME_SYMBOL : NAME_DEBUG;
	enum name_level least = lane->kind == LANE_SYMBOLS ? NAME_UNWIND : beyond_symbols;
	struct batch *batch = storage_batch(lane->storage);
	for (size_t i = 0; i < task->addresses->len; i++) {
		const struct answer *answer = &answers->each[i];
		if (answer->level >= least)
			batch_name(batch, batch_module(batch, &task->module->info.stored),
				   g_array_index(task->addresses, uint64_t, i), answer->level, answer->places,
				   answer->place_count);
	}
}

static void start_next(struct lane *lane);

static void on_answers(void *context, const struct error *err, const struct answers *answers)
{
	struct lane *lane = context;
	struct task *task = g_queue_peek_head(&lane->tasks);
	g_clear_pointer(&lane->lookup, lookup_free);
	if (task->with_file && module_is_overwritten(task->module)) {
		start_next(lane); /* The same task, now without the file. */
		return;
	}
	if (err) {
		/* Another try would cost as much, and end the same. */
		task->module->failed[lane->kind] = true;
		log_warning("no %s for %s: %s", lane->kind == LANE_DEBUG ? "source lines" : "names", task->module->path,
			    error_message(err));
	} else {
		store(lane, task, answers);
		if (answers->from_separate_file)
			lane_revisit(lane, task->module, SEPARATE_FILE);
	}
	task_free(g_queue_pop_head(&lane->tasks));
	start_next(lane);
	lane->progress(lane->context);
}

static void start_next(struct lane *lane)
{
	static const char *const folders[] = {LOOKUP_SYSTEM_FOLDER, NULL};
	struct task *task;
	while ((task = g_queue_peek_head(&lane->tasks)) && task->module->failed[lane->kind])
		task_free(g_queue_pop_head(&lane->tasks));
	if (!task || !task->started_ns)
		return;
	const struct module *module = task->module;
	task->with_file = !module_is_overwritten(module);
	struct question question = {
		.key = module->serial * 2 + task->with_file,
		.fd = task->with_file ? module->fd : -1,
		.owner_fd = module->fd,
		.root_fd = module->root_fd,
		.path = module->path,
		.build_id = module->info.stored.build_id,
		.debug_folders = lane->kind == LANE_DEBUG ? folders : NULL,
		.addresses = (const uint64_t *)task->addresses->data,
		.count = task->addresses->len,
	};
	lane->lookup = lookup_start(lane->event, lane->worker, &question, on_answers, lane);
}

static struct task *task_with_room(struct lane *lane, struct module *module)
{
	for (GList *link = lane->tasks.tail; link && !(lane->lookup && link == lane->tasks.head); link = link->prev) {
		struct task *task = link->data;
		if (task->module == module && task->addresses->len < LOOKUP_MAX_ADDRESSES)
			return task;
	}
	if (lane->tasks.length == MAX_TASKS)
		return NULL;
	struct task task = {.module = module_ref(module), .addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
	g_queue_push_tail(&lane->tasks, g_memdup2(&task, sizeof(task)));
	return g_queue_peek_tail(&lane->tasks);
}

void lane_add(struct lane *lane, struct module *module, const uint64_t *addresses, size_t count)
{
	if (module->failed[lane->kind])
		return;
	for (struct task *task; count && (task = task_with_room(lane, module));) {
		size_t taken = MIN(count, LOOKUP_MAX_ADDRESSES - task->addresses->len);
		g_array_append_vals(task->addresses, addresses, taken);
		addresses += taken;
		count -= taken;
	}
}

void lane_start(struct lane *lane)
{
	for (GList *link = lane->tasks.tail; link && !((struct task *)link->data)->started_ns; link = link->prev)
		((struct task *)link->data)->started_ns = clock_monotonic_ns();
	if (!lane->lookup)
		start_next(lane);
}

bool lane_has_work(const struct lane *lane, int64_t from_ns, int64_t to_ns)
{
	for (GList *link = lane->tasks.head; link; link = link->next) {
		const struct task *task = link->data;
		if (task->started_ns >= from_ns && task->started_ns <= to_ns)
			return true;
	}
	return false;
}
