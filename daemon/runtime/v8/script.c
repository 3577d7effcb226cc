/* V8's hooks for script frames: it turns what agent/script/v8/ has captured into functions, files and lines. */
#include "daemon/runtime/interface/script.h"

#include "daemon/runtime/v8/cache.h"
#include "db/model.h"

/* Enough of the builtins' first bytes to recognise a copy of them. */
#define COPY_CHECK_BYTES 256

struct v8_state {
	struct v8_cache *cache;
	const struct v8_builtin *builtins;
	size_t builtin_count;
	uint64_t copy; /* The address of the copy of the builtins that was found last, or 0. */
};

static struct script_range at_run_time(const struct script_process *process, struct script_range range)
{
	return (struct script_range){range.start + process->bias, range.size};
}

static struct error *open_process(struct script_process *process)
{
	const struct v8_facts *facts = process->facts;
	if (process->facts_size < sizeof(*facts))
		return error_new(ERROR_INVALID, "the description of V8 is cut short");
	if (*facts->problem)
		return error_new(ERROR_UNSUPPORTED,
				 "JavaScript frames of V8 %d.%d cannot be read: %.*s; start node with "
				 "--perf-basic-prof to name them",
				 facts->major, facts->minor, (int)sizeof(facts->problem), facts->problem);
	struct v8_layout layout = facts->layout;
	layout.builtins = at_run_time(process, layout.builtins);
	layout.interpreter = at_run_time(process, layout.interpreter);
	layout.handlers = at_run_time(process, layout.handlers);
	process->layout.method = SCRIPT_NATIVE_STACK;
	process->layout.stepped[0] = layout.builtins;
	memcpy(process->layout.words, &layout, sizeof(layout));
	process->plumbing[0] = layout.interpreter;
	process->plumbing[1] = layout.handlers;
	process->plumbing[2] = at_run_time(process, facts->calls);
	process->plumbing[3] = at_run_time(process, facts->exits);

	struct v8_state state = {v8_cache_new((struct v8_heap){process->target, facts}), (const void *)(facts + 1),
				 (process->facts_size - sizeof(*facts)) / sizeof(struct v8_builtin), 0};
	process->state = g_memdup2(&state, sizeof(state));
	return NULL;
}

static void close_process(void *pointer)
{
	struct v8_state *state = pointer;
	v8_cache_free(state->cache);
	g_free(state);
}

static void add_function(struct script_naming *naming, const struct v8_function *function, int32_t source_offset)
{
	if (function) {
		script_naming_add(naming, function->name, function->script->file,
				  v8_function_line(function, source_offset));
		return;
	}
	script_naming_add(naming, FUNCTION_UNKNOWN, NULL, 0);
	script_naming_mark_partial(naming);
}

static void name_bytecode(const struct v8_facts *facts, const struct v8_function *function, GBytes *positions,
			  int64_t offset, struct script_naming *naming)
{
	int32_t source_offset = offset == V8_FUNCTION_ENTRY
					? function->start
					: v8_position_at(facts, v8_reader_over(positions), offset).source_offset;
	add_function(naming, function, source_offset);
}

/* False if the frame is not at a call that the code has a record of. */
static bool name_call_site(const struct script_process *process, const union v8_frame *frame,
			   const struct v8_code *code, struct script_naming *naming)
{
	struct v8_state *state = process->state;
	struct reader bytes = v8_reader_over(code->call_sites);
	const struct v8_call_site *sites = (const struct v8_call_site *)bytes.at;
	uint64_t return_offset = frame->address - code->start + 1;
	bool is_found = false;
	for (size_t i = bytes.left / sizeof(*sites); i--;) {
		if (sites[i].return_offset != return_offset && sites[i].deoptimized_offset != return_offset)
			continue;
		const struct v8_function *function = v8_cache_function(state->cache, frame, sites[i].function);
		if (function)
			name_bytecode(process->facts, function, function->positions, sites[i].bytecode_offset, naming);
		else
			add_function(naming, NULL, -1);
		is_found = true;
	}
	return is_found;
}

static void name_optimized(const struct script_process *process, const union v8_frame *frame,
			   const struct v8_function *function, const struct v8_code *code, struct script_naming *naming)
{
	struct v8_state *state = process->state;
	struct v8_position position =
		v8_position_at(process->facts, v8_reader_over(code->table), frame->address - code->start);
	for (int depth = 1; position.inlining >= 0; depth++) {
		if ((size_t)position.inlining >= code->inlinings->len || depth == SCRIPT_MAX_PLACES - 1) {
			add_function(naming, NULL, -1);
			add_function(naming, function, -1);
			return;
		}
		const struct v8_inlining *inlining =
			&g_array_index(code->inlinings, struct v8_inlining, position.inlining);
		add_function(naming, v8_cache_function(state->cache, frame, inlining->callee), position.source_offset);
		position = inlining->call;
	}
	/* The prologue comes before the table's first entry. */
	bool is_prologue = position.source_offset < 0 && v8_reader_over(code->table).left;
	add_function(naming, function, is_prologue ? function->start : position.source_offset);
}

/* V8 copies its builtins into anonymous memory where it cannot map them twice, as on some overlay file systems. */
static bool is_in_copy(const struct script_process *process, uint64_t copy, uint64_t address)
{
	struct script_range original = process->layout.stepped[0];
	uint8_t expected[COPY_CHECK_BYTES], found[COPY_CHECK_BYTES];
	return address - copy < original.size &&
	       target_read(process->target, copy, found, sizeof(found)) == sizeof(found) &&
	       target_read(process->target, original.start, expected, sizeof(expected)) == sizeof(expected) &&
	       !memcmp(expected, found, sizeof(found));
}

static uint64_t start_of_mapping(const struct script_process *process, uint64_t address)
{
	CLEANUP(maps_free) struct maps *maps = NULL;
	CLEANUP(error_free) struct error *err = target_read_maps(process->target, &maps);
	const struct mapping *mapping = err ? NULL : maps_find(maps, address);
	return mapping ? mapping->start : 0;
}

/* Generated code that is no function of a script. What is not recognised is left to the perf map. */
static void name_stub(const struct script_process *process, const union v8_frame *frame, struct script_naming *naming)
{
	const struct v8_facts *facts = process->facts;
	struct v8_state *state = process->state;
	if (!is_in_copy(process, state->copy, frame->address)) {
		union v8_frame bare = {.address = frame->address, .code_check = frame->code_check};
		const struct v8_code *code = v8_cache_code(state->cache, &bare);
		if (code && code->kind == V8_CODE_REGEXP)
			script_naming_add_stub(naming, "[regular expression]");
		uint64_t start = code ? 0 : start_of_mapping(process, frame->address);
		if (!is_in_copy(process, start, frame->address))
			return;
		state->copy = start;
	}
	uint64_t elf_address = facts->layout.builtins.start + (frame->address - state->copy);
	const struct v8_builtin *builtin = v8_builtins_find(state->builtins, state->builtin_count, elf_address);
	if (!builtin)
		return;
	g_autofree char *name = g_strndup(builtin->name, sizeof(builtin->name));
	if (script_ranges_hold(process->plumbing, elf_address + process->bias))
		script_naming_add_plumbing(naming, name);
	else
		script_naming_add_stub(naming, name);
}

static bool name_frame(const struct script_process *process, const uint64_t words[SCRIPT_FRAME_WORDS],
		       struct script_naming *naming)
{
	const struct v8_facts *facts = process->facts;
	struct v8_state *state = process->state;
	union v8_frame frame;
	memcpy(frame.words, words, sizeof(frame.words));
	v8_cache_trim(state->cache);
	const struct v8_function *function =
		frame.heap ? v8_cache_function(state->cache, &frame,
					       (struct v8_function_id){frame.script_id, frame.literal_id})
			   : NULL;
	bool has_code = function && frame.address && !is_in_copy(process, state->copy, frame.address);
	const struct v8_code *code = has_code ? v8_cache_code(state->cache, &frame) : NULL;
	/* The collector often moves code back to where it once was, and the same frame can be read then. */
	if (has_code && !code)
		script_naming_mark_partial(naming);
	if (!frame.heap || (frame.is_tentative && !code)) {
		if (!frame.address)
			return false;
		name_stub(process, &frame, naming);
	} else if (!function) {
		return false;
	} else if (code && code->kind == V8_CODE_OPTIMIZED) {
		if (!name_call_site(process, &frame, code, naming))
			name_optimized(process, &frame, function, code, naming);
	} else if (code) {
		int64_t offset =
			v8_baseline_bytecode_offset(facts, v8_reader_over(code->table), v8_reader_over(code->bytecode),
						    frame.address - code->start);
		name_bytecode(facts, function, code->bytecode_positions, offset, naming);
	} else if (frame.bytecode_offset) {
		name_bytecode(facts, function, function->positions,
			      (int64_t)frame.bytecode_offset + 1 - facts->layout.bytecode_data, naming);
	} else {
		/* Its code has gone. Functions that were inlined there may be missing between it and its callee. */
		if (!frame.is_innermost)
			add_function(naming, NULL, -1);
		add_function(naming, function, -1);
	}
	return true;
}

const struct script_runtime v8_runtime = {
	.recognize = v8_recognize,
	.open = open_process,
	.close = close_process,
	.name = name_frame,
};
