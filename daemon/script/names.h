/* A cache of the names of one process's script frames. Its runtime finds them in a job. It is for the event loop. */
#pragma once

#include "daemon/script/scripts.h"

/* The strings are interned GRefStrings. */
struct script_place {
	char *function;
	char *file; /* May be NULL. */
	uint32_t line;
};

struct script_name {
	const struct script_place *places; /* Innermost first. */
	size_t count; /* 0 if the frame is to be left out. */
	bool is_stub; /* Its one place names generated code that is no function of a script. */
	bool is_plumbing; /* That code only runs scripts. */
};

/* Keeps the definitions that came with a sample, which the target can forge. Call it in the order of a ring. */
void scripts_take_definitions(struct scripts *scripts, struct reader definitions);
/*
 * Starts naming the frames that have no name yet. Returns whether there is nothing to wait for, which is also so once
 * the naming has hung. A frame that got no name, or a partial one, is tried again if that was before since_ns.
 */
bool scripts_load_names(const struct script_stack *stack, int64_t since_ns);
/* Calls done as soon as there is nothing to wait for, which can be within this call. The stack must last until then. */
void scripts_await_names(const struct script_stack *stack, void (*done)(void *context), void *context);
/*
 * Good until names are next loaded or the event loop turns. NULL if it could not be named, or is still being named.
 */
const struct script_name *scripts_name(const struct scripts *scripts, const struct script_frame *frame);
