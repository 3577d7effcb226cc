/*
 * What a runtime's walk is written against. The walk is compiled twice: into the agent, where it runs on the sampled
 * thread, and into the daemon, which reads a thread from outside. So it is freestanding, keeps its stack frames small,
 * bounds every loop, and reads the target only through script_read().
 */
#pragma once

#include <stdbool.h>

#include "agent/arch/regs.h"
#include "agent/script_format.h"
#include "agent/signal_safe.h"

#define SCRIPT_SCRATCH_WORDS 16
/* The agent walks the few threads that run. The daemon walks all that wait, and has the memory for their hints. */
#define SCRIPT_IS_IN_DAEMON __STDC_HOSTED__
#define SCRIPT_HINT_WORDS (SCRIPT_IS_IN_DAEMON ? 16384 : 512)

enum script_source {
	SCRIPT_IN_THREAD, /* The agent: all memory is of the instant of the sample. */
	SCRIPT_STILL_THREAD, /* The daemon, while the thread is blocked or stopped. */
	SCRIPT_STACK_COPY, /* The daemon, later: the stack is a copy, and all other memory may have changed. */
};

/* When the agent sends a sample. */
enum script_urgency {
	SCRIPT_SEND_WITH_BATCH,
	SCRIPT_SEND_SOON, /* With the first sample that comes 50 ms later, or at the daemon's next poll. */
	SCRIPT_SEND_NOW,
	SCRIPT_SEND_NOW_FOR_A_WHILE, /* For some seconds, "soon" then also means now. */
};

/* One capture of one thread. */
struct script_capture {
	const struct script_layout *layout;
	enum script_source source;
	uint32_t tid; /* As the target knows it; 0 if it is unknown. */
	uint64_t scratch[SCRIPT_SCRATCH_WORDS]; /* For the runtime, from one step to the next. Zero at first. */
	/* SCRIPT_HINT_WORDS that are zero at first and outlast the capture. Any thread may get them, so check them. */
	uint64_t *hints;
	bool is_incomplete; /* Set it if frames are missing. The stack is then marked incomplete. */
	enum script_urgency urgency; /* Raise it if a frame must be named before the program changes. */

	/* Under SCRIPT_NATIVE_STACK: the machine frames as in agent/signal/walk.h, and the registers of the first. */
	const uint64_t *addrs, *sps;
	uint32_t machine_count;
	const struct arch_regs *regs;
	bool pc_is_exact;

	/* The rest is for the functions below. */
	struct script_frame *frames; /* Leaf first. */
	uint32_t frame_count;
	uint64_t *definitions;
	uint32_t definition_words, definition_start;
	bool definition_failed;
};

/* Reads an aligned word without faulting. The agent and the daemon each have their own. */
SIGNAL_SAFE bool script_read(struct script_capture *capture, uint64_t addr, uint64_t *word);
/* Reads an unsigned number of 1 to 8 bytes at any alignment. */
SIGNAL_SAFE bool script_read_bytes(struct script_capture *capture, uint64_t addr, unsigned size, uint64_t *value);
/* Whether a pthread_t of the target is that of the captured thread. The agent and the daemon each have their own. */
SIGNAL_SAFE bool script_is_own_thread(struct script_capture *capture, uint64_t pthread);

#define SCRIPT_CODE_GENERATED 1
/*
 * Under SCRIPT_NATIVE_STACK, says what code is at an address: SCRIPT_CODE_GENERATED, or 0 for none of the runtime's. If
 * it is of the module that holds the first stepped range, this gives its address in that range's mapping, since a
 * runtime may map its code more than once. The agent and the daemon each have their own.
 */
SIGNAL_SAFE uint64_t script_code_at(struct script_capture *capture, uint64_t addr);

/* Adds the caller of the frames so far. False, with the capture marked incomplete, if there is no room. */
SIGNAL_SAFE bool script_add_frame(struct script_capture *capture, const struct script_frame *frame);

/*
 * A definition carries bytes, such as a name, to the daemon once for each key. With it a frame can be named after its
 * function has been freed or moved, or the process has exited. The key is not 0, and differs if the bytes do.
 *
 * If script_define() returns true, append the bytes and then call script_define_end(). A definition of which a part is
 * unreadable or does not fit is left out whole, and is asked for again at the next sample.
 */
SIGNAL_SAFE bool script_define(struct script_capture *capture, uint64_t key);
SIGNAL_SAFE void script_define_word(struct script_capture *capture, uint64_t word);
/* Appends size as a word, and then that many bytes of the target, padded with zeros to a multiple of 8. */
SIGNAL_SAFE void script_define_bytes(struct script_capture *capture, uint64_t addr, uint64_t size);
SIGNAL_SAFE void script_define_end(struct script_capture *capture);
/* For the functions above, which keep count of the keys through these. The agent and the daemon each have their own. */
SIGNAL_SAFE bool script_is_defined(struct script_capture *capture, uint64_t key);
SIGNAL_SAFE void script_note_defined(struct script_capture *capture, const struct script_definition *definition);

/* Mixes a word into a hash, for making keys. */
static inline SIGNAL_SAFE uint64_t script_hash(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/*
 * A runtime defines both hooks, and its layout's method says which is called.
 *
 * NAME_walk() is called once, and adds all frames. Under SCRIPT_OWN_STACK it must do without the machine frames, and
 * never gets SCRIPT_STACK_COPY. Under SCRIPT_NATIVE_STACK it is called after the native walk.
 *
 * NAME_step() is for SCRIPT_STEPPED_STACK. The native walk offers it each machine frame in generated code or in a
 * stepped range. It adds that frame's script frames, with the stack pointer as their position, and moves regs to the
 * caller, keeping regs->known true. pc_is_exact says that the code was interrupted at the pc, which is otherwise a
 * return address.
 */
#define SCRIPT_RUNTIME(id, name) \
	SIGNAL_SAFE void name##_walk(struct script_capture *capture); \
	SIGNAL_SAFE enum script_step name##_step(struct script_capture *capture, struct arch_regs *regs, \
						 bool pc_is_exact);
#include "agent/script_runtimes.def"
#undef SCRIPT_RUNTIME

/* These call the hooks of the layout's runtime. */
SIGNAL_SAFE void script_walk(struct script_capture *capture);
SIGNAL_SAFE enum script_step script_step(struct script_capture *capture, struct arch_regs *regs, bool pc_is_exact);
