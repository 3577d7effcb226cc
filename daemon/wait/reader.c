/* A thread of the daemon that keeps looking at all threads of one process. */
#include "daemon/wait/reader.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "common/clock.h"

/* Looks a second. Beyond these, threads take turns; a look at an idle one costs a tenth of one at an active one. */
#define ACTIVE_LOOKS 3200
#define IDLE_LOOKS 1600
#define MAX_COPIED_BYTES (16 << 20)
/* Listing a thousand threads takes about a millisecond. */
#define LISTING_PAUSE_NS_PER_THREAD (100 * NS_PER_US)

struct wait_reader {
	struct reader_setup setup;
	int event_fd;

	GMutex lock;
	GCond wake;
	bool stopping;
	uint64_t requests, requests_served;
	size_t copied_bytes; /* Not unwound yet. */
	struct harvest harvest;

	/* The thread's own. */
	GQueue active, idle; /* Of struct watched, the next to look at first. */
	GHashTable *tids;
	nlink_t listed_links;
	int64_t listed_ns;
	bool saw_an_end, was_refused;
};

static struct harvest harvest_new(void)
{
	struct harvest harvest = {.stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch)),
				  .new_sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_unref)};
	return harvest;
}

void harvest_clear(struct harvest *harvest)
{
	for (size_t i = 0; i < harvest->stretches->len; i++)
		stretch_clear(&g_array_index(harvest->stretches, struct stretch, i));
	g_array_unref(harvest->stretches);
	g_ptr_array_unref(harvest->new_sites);
	error_free(harvest->refusal);
}

static void clear_reader(void *data)
{
	struct wait_reader *reader = data;
	harvest_clear(&reader->harvest);
	fd_close(reader->setup.proc_fd);
	fd_close(reader->event_fd);
	g_mutex_clear(&reader->lock);
	g_cond_clear(&reader->wake);
}

static void look_at(struct wait_reader *reader, GList *link, struct round *round)
{
	struct watched *watched = link->data;
	enum watched_verdict verdict = watched_look(watched, round);
	if (verdict != WATCHED_ENDED) {
		g_queue_push_tail_link(verdict == WATCHED_IDLE ? &reader->idle : &reader->active, link);
		return;
	}
	g_hash_table_remove(reader->tids, GINT_TO_POINTER(watched_tid(watched)));
	watched_free(watched);
	g_list_free_1(link);
	reader->saw_an_end = true;
}

static void find_new_threads(struct wait_reader *reader, struct round *round)
{
	/* The folder has a link for each thread; one that replaced another shows when that one's end is seen. */
	struct stat folder;
	int64_t now_ns = clock_monotonic_ns();
	if (now_ns - reader->listed_ns < (int64_t)reader->listed_links * LISTING_PAUSE_NS_PER_THREAD)
		return;
	reader->listed_ns = now_ns;
	if (fstatat(round->proc_fd, "task", &folder, 0) ||
	    (folder.st_nlink == reader->listed_links && !reader->saw_an_end))
		return;
	g_autoptr(GArray) tids = proc_list_threads(round->proc_fd);
	for (size_t i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		if (g_hash_table_add(reader->tids, GINT_TO_POINTER(tid)))
			look_at(reader, g_list_prepend(NULL, watched_new(tid)), round);
	}
	reader->listed_links = tids->len + 2;
	reader->saw_an_end = false;
}

static size_t looks_each_round(const struct wait_reader *reader, int64_t each_second)
{
	return MAX(each_second * reader->setup.period_ns / NS_PER_S, 1);
}

static void look_around(struct wait_reader *reader, struct round *round, bool at_all)
{
	size_t active = MIN(reader->active.length, at_all ? SIZE_MAX : looks_each_round(reader, ACTIVE_LOOKS));
	size_t idle = MIN(reader->idle.length, at_all ? SIZE_MAX : looks_each_round(reader, IDLE_LOOKS));
	while (active--)
		look_at(reader, g_queue_pop_head_link(&reader->active), round);
	while (idle--)
		look_at(reader, g_queue_pop_head_link(&reader->idle), round);
	find_new_threads(reader, round);
}

/* With the lock held. Moves what the round found. */
static void publish(struct wait_reader *reader, struct harvest *found, struct round *round)
{
	struct harvest *harvest = &reader->harvest;
	g_array_append_vals(harvest->stretches, found->stretches->data, found->stretches->len);
	g_array_set_size(found->stretches, 0);
	for (size_t i = 0; i < found->new_sites->len; i++) {
		struct site *site = found->new_sites->pdata[i];
		reader->copied_bytes += g_bytes_get_size(site->stack);
		g_ptr_array_add(harvest->new_sites, site_ref(site));
	}
	g_ptr_array_set_size(found->new_sites, 0);
	size_t looks = looks_each_round(reader, ACTIVE_LOOKS);
	harvest->active_interval_ns = reader->setup.period_ns * MAX(reader->active.length, looks) / looks;
	if (round->refusal && !reader->was_refused) {
		harvest->refusal = TAKE(round->refusal);
		reader->was_refused = true;
	}
}

static int open_memory(int proc_fd)
{
	CLEANUP(fd_close) int live_fd = -1;
	CLEANUP(error_free) struct error *err = proc_open_live(proc_fd, &live_fd);
	return err ? -1 : proc_open_file(live_fd, 0, "mem", O_RDONLY);
}

/* Returns when told to stop, or when the process's memory is gone: what a round saw after an exec is not its to tell.
 */
static void keep_looking(struct wait_reader *reader, struct harvest *found)
{
	CLEANUP(fd_close) int mem_fd = open_memory(reader->setup.proc_fd);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
	for (int64_t due_ns = clock_monotonic_ns(); !reader->stopping;) {
		uint64_t requests = reader->requests;
		bool catching_up = requests != reader->requests_served;
		if (!catching_up && g_cond_wait_until(&reader->wake, &reader->lock, due_ns / NS_PER_US))
			continue;
		struct round round = {.proc_fd = reader->setup.proc_fd,
				      .note = reader->setup.note,
				      .note_version = reader->setup.note_version(reader->setup.context),
				      .context = reader->setup.context,
				      .copy_allowance = MAX_COPIED_BYTES - MIN(reader->copied_bytes, MAX_COPIED_BYTES),
				      .stretches = found->stretches,
				      .new_sites = found->new_sites};
		g_mutex_unlock(&reader->lock);
		look_around(reader, &round, catching_up);
		bool gone = mem_fd >= 0 && proc_memory_is_gone(mem_fd);
		g_mutex_lock(&reader->lock);
		if (!gone)
			publish(reader, found, &round);
		error_free(round.refusal);
		if (gone)
			return;
		reader->requests_served = requests;
		/* Stacks in a heap, as Go's are, are copied at full length, and soon use up the room. */
		if (catching_up || reader->copied_bytes > MAX_COPIED_BYTES / 8)
			eventfd_write(reader->event_fd, 1);
		if (!catching_up)
			due_ns = MAX(due_ns + reader->setup.period_ns,
				     clock_monotonic_ns() + reader->setup.period_ns / 2);
	}
}

static void *run(void *data)
{
	struct wait_reader *reader = data;
	struct harvest found = harvest_new();
	reader->tids = g_hash_table_new(NULL, NULL);
	keep_looking(reader, &found);
	g_mutex_lock(&reader->lock);
	reader->stopping = true;
	g_mutex_unlock(&reader->lock);
	eventfd_write(reader->event_fd, 1);

	harvest_clear(&found);
	g_queue_clear_full(&reader->active, (GDestroyNotify)watched_free);
	g_queue_clear_full(&reader->idle, (GDestroyNotify)watched_free);
	g_hash_table_unref(reader->tids);
	if (reader->setup.release)
		reader->setup.release(reader->setup.context);
	g_atomic_rc_box_release_full(reader, clear_reader);
	return NULL;
}

struct error *wait_reader_start(const struct reader_setup *setup, struct wait_reader **ret)
{
	CLEANUP(fd_close) int proc_fd = fcntl(setup->proc_fd, F_DUPFD_CLOEXEC, 0);
	int event_fd = proc_fd < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (event_fd < 0)
		return error_from_errno(errno, "open a descriptor");
	struct wait_reader *reader = g_atomic_rc_box_new0(struct wait_reader);
	reader->setup = *setup;
	reader->setup.proc_fd = TAKE_FD(proc_fd);
	reader->event_fd = event_fd;
	reader->harvest = harvest_new();
	g_mutex_init(&reader->lock);
	g_cond_init(&reader->wake);
	g_autoptr(GError) failure = NULL;
	g_autoptr(GThread) thread = g_thread_try_new("waits", run, g_atomic_rc_box_acquire(reader), &failure);
	if (!thread) {
		g_atomic_rc_box_release(reader);
		g_atomic_rc_box_release_full(reader, clear_reader);
		return error_new(ERROR_FAILED, "%s", failure->message);
	}
	*ret = reader;
	return NULL;
}

void wait_reader_stop(struct wait_reader *reader)
{
	if (!reader)
		return;
	g_mutex_lock(&reader->lock);
	reader->stopping = true;
	g_cond_signal(&reader->wake);
	g_mutex_unlock(&reader->lock);
	g_atomic_rc_box_release_full(reader, clear_reader);
}

int wait_reader_fd(const struct wait_reader *reader)
{
	return reader->event_fd;
}

void wait_reader_catch_up(struct wait_reader *reader)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
	reader->requests++;
	g_cond_signal(&reader->wake);
	if (reader->stopping)
		eventfd_write(reader->event_fd, 1);
}

void wait_reader_harvest(struct wait_reader *reader, size_t unwinding_bytes, struct harvest *ret)
{
	eventfd_t count;
	eventfd_read(reader->event_fd, &count);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
	*ret = reader->harvest;
	ret->caught_up = reader->stopping || reader->requests == reader->requests_served;
	reader->harvest = harvest_new();
	reader->copied_bytes = unwinding_bytes;
	for (size_t i = 0; i < ret->new_sites->len; i++)
		reader->copied_bytes += g_bytes_get_size(((struct site *)ret->new_sites->pdata[i])->stack);
}
