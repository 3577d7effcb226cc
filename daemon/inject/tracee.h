/* One thread, held stopped, in which system calls and the agent can be run. Each step survives our death. */
#pragma once

#include "daemon/inject/arch/cpu.h"
#include "daemon/inject/tracer.h"

struct tracee {
	struct tracer *tracer;
	pid_t tid; /* 0 when none is held. */
	int mem_fd; /* The target's. */
	struct proc_status status; /* Read at the stop. */
	cpu_regs saved_regs; /* Restored when it is released. */
	uint64_t saved_mask; /* The signal mask that it gets then. */
	uint64_t stub_addr; /* Set this before the first call. */
	/* A signal that it ignores, which the agent sends to end a command; or 0 to stop at each system call. */
	int completion_signal;
	uint64_t mask_now;
	bool has_trigger; /* Its ticks may come from a perf event. */
	bool diverted, is_at_call;
	bool is_lost; /* It missed a deadline in the middle of a step. The stub will restore it without us. */
};

/* Takes a thread from any stop, delivering a signal that it stopped for. On failure nothing is held. */
MUST_USE struct error *tracee_hold(struct tracer *tracer, struct stop stop, struct tracee *ret);
/* Lets it go on as it was. Does nothing if none is held. */
MUST_USE struct error *tracee_release(struct tracee *tracee);
/* Releases it, and returns err, or else what went wrong in releasing. */
MUST_USE struct error *tracee_finish(struct tracee *tracee, struct error *err);

MUST_USE struct error *tracee_read(const struct tracee *tracee, uint64_t remote_addr, void *to, size_t size);
MUST_USE struct error *tracee_write(const struct tracee *tracee, uint64_t remote_addr, const void *from, size_t size);

/* Writes its saved registers into the stub. The calls below do so themselves. */
MUST_USE struct error *tracee_prepare(struct tracee *tracee);
/* Also writes the mask into the stub, so that the thread gets it even if the daemon dies. */
MUST_USE struct error *tracee_set_saved_mask(struct tracee *tracee, uint64_t mask);
/* Fails with the call's errno, if it gives one. result may be NULL. */
MUST_USE struct error *tracee_call(struct tracee *tracee, const char *name, long number, const uint64_t args[6],
				   uint64_t *result);
/* The system call with which the agent must end, for struct agent_command. */
void tracee_last_call(const struct tracee *tracee, uint64_t call[4]);
MUST_USE struct error *tracee_run_agent(struct tracee *tracee, uint64_t entry_addr);
