/*
 * The daemon's side of a runtime whose frames have the origin "script". Its walk is in agent/script/NAME/, and
 * agent/script_runtimes.def lists it. A process has at most one such runtime: the first that is found in its modules.
 */
#pragma once

#include <glib.h>

#include "agent/script_format.h"
#include "daemon/elf/file.h"
#include "daemon/target/target.h"

#define SCRIPT_MAX_FACTS_BYTES (256 * 1024UL)
#define SCRIPT_MAX_PLACES 64

/* The runtime of one process. */
struct script_process {
	struct target *target;
	/* What recognize() found, 8-aligned. The worker has read an untrusted file, so check the size and the values.
	 */
	const void *facts;
	size_t facts_size;
	uint64_t bias; /* Of the module: a run-time address less its ELF address. */

	/* open() fills in the rest, which is zero at first and constant afterwards. */
	struct script_layout layout;
	/*
	 * Machine code that only runs scripts. In a stack with script frames it gets the origin "runtime", which
	 * reports fold away by default. So does any machine frame that holds a script frame.
	 */
	struct script_range plumbing[SCRIPT_CODE_RANGES];
	/*
	 * For SCRIPT_STEPPED_STACK: the address of a 64-bit count that rises before the runtime reuses the memory of
	 * any function, or 0. A copy of a stack gets script frames only if the count has not changed since it was
	 * taken.
	 */
	uint64_t unload_count_addr;
	void *state; /* The runtime's own. */
};

/* The naming of one captured frame. */
struct script_naming;
/* Gives the frame a name. Call it for each inlined function, innermost first. It copies the text; file may be NULL. */
void script_naming_add(struct script_naming *naming, const char *function, const char *file, uint32_t line);
/* Names it as a piece of generated code that is no function of a script. It gets the origin "jit". */
void script_naming_add_stub(struct script_naming *naming, const char *name);
/* The same for generated code that only runs scripts. It gets the origin "runtime". */
void script_naming_add_plumbing(struct script_naming *naming, const char *name);
/* Says that the name lacks something that could not be read. The frame is then asked about again for a later sample. */
void script_naming_mark_partial(struct script_naming *naming);
/* The bytes of a definition, good until name() returns; READER_NONE if it has not arrived. */
struct reader script_naming_definition(struct script_naming *naming, uint64_t key);

struct script_runtime {
	/* In a worker, for every ELF file, so it must be quick to say no. Appends any facts that open() will need. */
	bool (*recognize)(struct elf_file *file, GByteArray *facts);
	/*
	 * In a job. ERROR_BUSY if the runtime has not started yet: it is then called again. Any other error becomes
	 * the recording's note, so its message names the version and the remedy. It keeps no state if it fails.
	 */
	struct error *(*open)(struct script_process *process);
	void (*close)(void *state); /* May be NULL. */
	/*
	 * In a job, one call at a time for each process, which may have exited. Returns false if the frame cannot be
	 * named with certainty: it is then [unknown], and is asked about again for a later sample. With true and no
	 * name, the frame is left out and its machine frame shows.
	 */
	bool (*name)(const struct script_process *process, const uint64_t words[SCRIPT_FRAME_WORDS],
		     struct script_naming *naming);
	/*
	 * On the event loop; may be NULL. Gives positions to frames that the walk had none for, from the machine
	 * frames' addresses and stack pointers. All are leaf first.
	 */
	void (*place)(const struct script_process *process, const uint64_t *addrs, const uint64_t *sps, size_t count,
		      struct script_frame *frames, size_t frame_count);
	/* On the event loop; may be NULL. Whether code in a range of plumbing is someone else's after all. */
	bool (*is_foreign)(const struct script_process *process, uint64_t addr);
	/*
	 * In a job, one call at a time for each process; may be NULL. Puts the runtime's names for threads in a table,
	 * which takes the strings, by the ids that the target knows the threads by.
	 */
	void (*name_threads)(const struct script_process *process, GHashTable *names);
};

#define SCRIPT_RUNTIME(id, name) extern const struct script_runtime name##_runtime;
#include "agent/script_runtimes.def"
#undef SCRIPT_RUNTIME
