/* The stages of the daemon that all recordings share. */
#include "daemon/recording/stages.h"

#include <fcntl.h>
#include <stdlib.h>

#include "common/clock.h"
#include "daemon/inject/files.h"
#include "daemon/inject/image.h"

static struct module *open_agent(struct symbols *symbols)
{
	const struct image *image = image_get();
	CLEANUP(fd_close) int fd = -1;
	CLEANUP(error_free) struct error *err = files_new_memfd(image->name, image->size, &fd);
	if (err || pwrite(fd, image->bytes, image->size, 0) != (ssize_t)image->size)
		return NULL;
	return symbols_open_module(symbols, TAKE_FD(fd), IMAGE_NAME_PREFIX, -1);
}

void stages_open(struct stages *stages, sd_event *event, struct storage *storage, void (*described)(void *),
		 void *context)
{
	*stages = (struct stages){
		.event = event,
		.storage = storage,
		.symbols = symbols_new(event, storage, described, context),
		.unwinder = unwinder_new(event),
		.linkage_worker = worker_new(event, "linkage"),
		.last_pid_fd = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC),
	};
	stages->agent = open_agent(stages->symbols);
}

void stages_close(struct stages *stages)
{
	worker_free(stages->linkage_worker);
	unwinder_free(stages->unwinder);
	arena_unref(stages->arena);
	module_unref(stages->agent);
	symbols_free(stages->symbols);
	fd_close(stages->last_pid_fd);
}

struct error *stages_arena(struct stages *stages, struct arena **ret)
{
	if (stages->arena && arena_is_filling(stages->arena))
		g_clear_pointer(&stages->arena, arena_unref);
	if (!stages->arena) {
		int fd;
		TRY(files_new_memfd("profd-tables", ARENA_BYTES, &fd));
		TRY(arena_new(stages->unwinder, fd, ARENA_BYTES, &stages->arena));
	}
	*ret = arena_ref(stages->arena);
	return NULL;
}

uint64_t stages_last_pid(const struct stages *stages)
{
	char text[16] = {0};
	/* Where the kernel does not say, there may always be something new. */
	return pread(stages->last_pid_fd, text, sizeof(text) - 1, 0) > 0 ? strtoull(text, NULL, 10)
									 : (uint64_t)clock_monotonic_ns();
}
