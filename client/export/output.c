/* Writes a file beside its final place and renames it there. */
#include "client/export/output.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static const char *volatile unfinished;

static void remove_and_die(int number)
{
	if (unfinished)
		unlink(unfinished);
	signal(number, SIG_DFL);
	raise(number);
}

static void remove_on_signals(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
		if (signal(fatal_signals[i], remove_and_die) == SIG_IGN)
			signal(fatal_signals[i], SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

/* Closes fd. Returns an errno, or 0. */
static int write_to(int fd, output_writer *write, void *data)
{
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!out) {
		fd_close(fd);
		return errno;
	}
	write(out, data);
	int cause = fflush(out) || ferror(out) ? errno ?: EIO : 0;
	return fclose(out) && !cause ? errno : cause;
}

static int replace(const char *path, const struct stat *old, output_writer *write, void *data)
{
	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *temporary = g_build_filename(directory, ".profctl-XXXXXX", NULL);
	remove_on_signals();
	unfinished = temporary;
	int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, old ? (int)(old->st_mode & 0777) : 0666);
	int cause = write_to(fd, write, data);
	if (!cause && rename(temporary, path))
		cause = errno;
	if (cause && fd >= 0)
		unlink(temporary);
	unfinished = NULL;
	return cause;
}

struct error *output_write(const char *path, output_writer *write, void *data)
{
	struct stat old;
	bool exists = !stat(path, &old);
	/* /dev/stdout and its like may lead to a regular file, which the shell has open. */
	bool in_place = exists && (!S_ISREG(old.st_mode) || g_str_has_prefix(path, "/dev/std") ||
				   g_str_has_prefix(path, "/dev/fd/"));
	g_autofree char *real = realpath(path, NULL);
	int cause = in_place ? write_to(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), write, data)
			     : replace(real ?: path, exists ? &old : NULL, write, data);
	return cause ? error_from_errno(cause, "write %s", path) : NULL;
}
