/* Opens files at paths that a target chose, and notices when one changes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/*
 * Opens a regular file that is not empty, or gives -1. Neither ".." nor a link leads out of root_fd, which is -1 for
 * our own root. Devices, pipes and the kernel's own files are never opened, since that alone can act or wait.
 */
int files_open(int root_fd, const char *path, struct stat *status);

/* Tells one file, with one content, from all others. It has no padding, so it can be hashed and compared as bytes. */
struct file_version {
	uint64_t device, inode, size;
	int64_t modified_ns;
};
/* Zeros on failure. Asks no file server. */
struct file_version files_version(int fd);
bool files_same_version(const struct file_version *a, const struct file_version *b);
