/* Opens the paths that a worker wants, on a thread. */
#include "daemon/symbols/finder.h"

#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/fsuid.h>

#include "common/cleanup.h"
#include "daemon/symbols/files.h"

#define PATIENCE_US (20 * G_USEC_PER_SEC)
#define MAX_THREADS 8 /* Only threads that hang add up. */

/* Shared with the thread, which may outlive the finder. */
struct errand {
	char **paths;
	int root_fd, module_fd, wake_fd;
	struct finding finding;
	atomic_bool finished;
};

struct finder {
	struct errand *errand;
	sd_event_source *wake, *timer;
	finder_done *done;
	void *context;
};

static atomic_int thread_count;

static void errand_clear(void *data)
{
	struct errand *errand = data;
	g_strfreev(errand->paths);
	fd_close(errand->root_fd);
	fd_close(errand->module_fd);
	fd_close(errand->wake_fd);
	for (size_t i = 0; i < errand->finding.fds->len; i++)
		close(g_array_index(errand->finding.fds, int, i));
	g_array_unref(errand->finding.fds);
	g_clear_pointer(&errand->finding.offers, g_variant_unref);
}

static bool offer(struct errand *errand, int root_fd, const char *path)
{
	struct stat status;
	char magic[SELFMAG];
	CLEANUP(fd_close) int fd = files_open(root_fd, path, &status);
	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return false;
	g_array_append_vals(errand->finding.fds, &(int){TAKE_FD(fd)}, 1);
	return true;
}

/* These ids belong to the thread alone, and end with it. */
static void act_as_owner(int module_fd)
{
	struct stat status;
	if (geteuid() == 0 && module_fd >= 0 && !fstat(module_fd, &status) && status.st_uid != 0) {
		setfsgid(status.st_gid);
		setfsuid(status.st_uid);
	}
}

static void *run_errand(void *data)
{
	struct errand *errand = data;
	act_as_owner(errand->module_fd);
	GVariantBuilder offers;
	g_variant_builder_init(&offers, G_VARIANT_TYPE("a(ayu)"));
	for (char **path = errand->paths; *path; path++) {
		uint32_t count = offer(errand, -1, *path);
		count += errand->root_fd >= 0 && offer(errand, errand->root_fd, *path);
		g_variant_builder_add(&offers, "(^ayu)", *path, count);
	}
	errand->finding.offers = g_variant_ref_sink(g_variant_builder_end(&offers));
	errand->finished = true;
	eventfd_write(errand->wake_fd, 1);
	g_atomic_rc_box_release_full(errand, errand_clear);
	thread_count--;
	return NULL;
}

static int finish(struct finder *finder)
{
	finder->wake = sd_event_source_disable_unref(finder->wake);
	finder->timer = sd_event_source_disable_unref(finder->timer);
	struct errand *errand = g_atomic_rc_box_acquire(finder->errand);
	finder->done(finder->context, errand->finished ? &errand->finding : NULL);
	g_atomic_rc_box_release_full(errand, errand_clear);
	return 0;
}

static int on_wake(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
	return finish(context);
}

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
	return finish(context);
}

static bool start_thread(sd_event *event, struct finder *finder)
{
	struct errand *errand = finder->errand;
	if (thread_count >= MAX_THREADS || errand->wake_fd < 0 ||
	    sd_event_add_io(event, &finder->wake, errand->wake_fd, EPOLLIN, on_wake, finder) < 0)
		return false;
	thread_count++;
	GThread *thread = g_thread_try_new("finder", run_errand, g_atomic_rc_box_acquire(errand), NULL);
	if (thread) {
		g_thread_unref(thread);
		return true;
	}
	thread_count--;
	g_atomic_rc_box_release(errand);
	return false;
}

struct finder *finder_start(sd_event *event, char **paths, int root_fd, int module_fd, finder_done *done, void *context)
{
	struct errand *errand = g_atomic_rc_box_new0(struct errand);
	errand->paths = paths;
	errand->root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 3);
	errand->module_fd = fcntl(module_fd, F_DUPFD_CLOEXEC, 3);
	errand->wake_fd = eventfd(0, EFD_CLOEXEC);
	errand->finding.fds = g_array_new(FALSE, FALSE, sizeof(int));
	struct finder *finder = g_new(struct finder, 1);
	*finder = (struct finder){.errand = errand, .done = done, .context = context};
	bool started = (module_fd < 0 || errand->module_fd >= 0) && start_thread(event, finder);
	uint64_t deadline_us = g_get_monotonic_time() + (started ? PATIENCE_US : 0);
	sd_event_add_time(event, &finder->timer, CLOCK_MONOTONIC, deadline_us, 0, on_timer, finder);
	return finder;
}

void finder_free(struct finder *finder)
{
	if (!finder)
		return;
	sd_event_source_disable_unref(finder->wake);
	sd_event_source_disable_unref(finder->timer);
	g_atomic_rc_box_release_full(finder->errand, errand_clear);
	g_free(finder);
}
