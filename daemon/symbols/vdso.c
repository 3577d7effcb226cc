/* The code that the kernel maps into every process. */
#include "daemon/symbols/vdso.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "common/cleanup.h"

int vdso_open(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	CLEANUP(fd_close) int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	if (fd < 0)
		return -1;
	/* It is a whole ELF file, which ends with its section headers. */
	ssize_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	return write(fd, image, size) == size ? TAKE_FD(fd) : -1;
}
