/*
 * Runs a command as systemd does with SystemCallFilter= and MemoryDenyWriteExecute=yes, through the same library.
 * Usage: confine FILE COMMAND..., where FILE names the allowed calls. Any other call kills the process.
 */
#include <seccomp.h>
#include <sys/shm.h>

#include "tests/targets/hazards/hazard.h"

static void deny_if(scmp_filter_ctx filter, int call, scmp_datum_t bits)
{
	CHECK(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 1, SCMP_A2(SCMP_CMP_MASKED_EQ, bits, bits)) == 0);
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	deny_if(filter, SCMP_SYS(mmap), PROT_WRITE | PROT_EXEC);
	deny_if(filter, SCMP_SYS(mprotect), PROT_EXEC);
	deny_if(filter, SCMP_SYS(pkey_mprotect), PROT_EXEC);
	deny_if(filter, SCMP_SYS(shmat), SHM_EXEC);
	CHECK(seccomp_load(filter) == 0);

	filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
	FILE *names = fopen(argv[1], "re");
	CHECK(names);
	for (char name[64]; fscanf(names, "%63s", name) == 1;)
		if (seccomp_syscall_resolve_name(name) >= 0)
			CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0) == 0);
	CHECK(seccomp_load(filter) == 0);
	execvp(argv[2], argv + 2);
	CHECK(!"exec works");
}
