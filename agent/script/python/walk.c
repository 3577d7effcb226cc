/*
 * Walks CPython's frames. The thread can be stopped at any instruction, also between two stores that link a frame, so
 * a chain counts only if it ends where it must. Every code object's type is checked.
 */
#include "agent/script/capture.h"
#include "agent/script/python/layout.h"

#define WORD sizeof(uint64_t)
#define MAX_THREAD_STATES 16384
#define MAX_LINKS (4 * SCRIPT_MAX_FRAMES)
#define MAX_TEXT_BYTES 1024
#define MAX_LINES_BYTES (32 * 1024UL)
#define HASHED_LINES_BYTES 256
#define OWNER_GENERATOR 1
#define FIRST_OWNER_IN_C 3 /* Owners from this one on mark the frames that a C call begins with. */
#define RESUMABLE_CODE 0x2a0 /* The flags of generators, coroutines and asynchronous generators. */
/* The frames of functions are stacked in chunks of whole pages, after a header. The oldest chunk skips a word more. */
#define CHUNK_HEADER_BYTES 24
#define CHUNK_PREVIOUS 0
#define EXCEPTION_PREVIOUS 8
#define GENERATOR_HEADER_BYTES 32 /* From a generator's exception state to its frame. */
#define POINTER_TAGS UINT64_C(3)
#define CODE_TYPE_NAME UINT64_C(0x65646f63) /* "code", and its NUL. */
#define HINT_CODE_TYPE 0 /* The other hints are thread states, by tid. */

struct python_walk {
	struct script_capture *capture;
	const struct python_layout *layout;
	uint64_t finalizing_addr;
	uint64_t finalizing; /* The thread state that is shutting the interpreter down, as it was at first; or 0. */
	uint64_t state; /* The thread's. */
	bool has_failed;
	uint64_t expected_end, expected_generator; /* See check_link(). Each is 0 if there is nothing to check. */
};

/* The bytes of a string or of a bytes object. */
struct python_span {
	uint64_t addr, size, unit;
};

/*
 * Gives 0 once any read has failed. A thread that begins to shut the interpreter down goes on to unmap the frames of
 * all others, even of those that are running C code, so each read first checks that none has begun.
 */
static __attribute__((noinline)) uint64_t read_word(struct python_walk *walk, uint64_t base, uint32_t offset)
{
	/* python_walk() has probed the flag's page. A reader from outside cannot fault, and needs no such care. */
	bool is_in_danger = walk->capture->source == SCRIPT_IN_THREAD &&
			    *(const volatile uint64_t *)walk->finalizing_addr != walk->finalizing;
	uint64_t value;
	if (!walk->has_failed && !is_in_danger && script_read(walk->capture, base + offset, &value))
		return value;
	walk->has_failed = true;
	return 0;
}

/* The bytes must lie within one aligned word. */
static uint64_t read_bytes(struct python_walk *walk, uint64_t addr, unsigned size)
{
	return read_word(walk, addr - addr % WORD, 0) >> 8 * (addr % WORD) & UINT64_MAX >> (64 - 8 * size);
}

/* Objects lie far apart, and without this their cache misses would not overlap. A prefetch cannot fault. */
static void prefetch(uint64_t addr)
{
	__builtin_prefetch((const void *)addr);
}

static bool is_code(struct python_walk *walk, uint64_t object)
{
	uint64_t type = read_word(walk, object, walk->layout->object_type),
		 *known = &walk->capture->hints[HINT_CODE_TYPE];
	uint64_t name;
	if (type != *known &&
	    script_read_bytes(walk->capture, read_word(walk, type, walk->layout->type_name), sizeof("code"), &name) &&
	    name == CODE_TYPE_NAME)
		*known = type;
	return type && type == *known;
}

static uint64_t hash_span(struct python_walk *walk, uint64_t hash, const struct python_span *span, uint64_t most_bytes)
{
	uint64_t size = span->size < most_bytes ? span->size : most_bytes;
	for (uint64_t done = 0; done < size; done += WORD)
		hash = script_hash(hash, read_bytes(walk, span->addr + done, size - done < WORD ? size - done : WORD));
	return script_hash(hash, span->size);
}

/* The text of an instance of a subclass is left empty. */
static struct python_span text_of(struct python_walk *walk, uint64_t string)
{
	const struct python_layout *layout = walk->layout;
	/* The three bits of its kind are followed by one that says it is compact, and one that says it is ASCII. */
	uint64_t state = read_word(walk, string, layout->string_state) >> layout->string_kind_bit % 32;
	uint64_t unit = state & 7, size = state & 8 ? read_word(walk, string, layout->object_size) * unit : 0;
	return (struct python_span){string + (state & 16 ? layout->string_ascii_text : layout->string_compact_text),
				    size < MAX_TEXT_BYTES ? size : MAX_TEXT_BYTES, unit};
}

static uint64_t hash_string(struct python_walk *walk, uint64_t hash, uint64_t string)
{
	/* Most names carry a hash of their text, which is -1 until it has been computed. */
	uint64_t own_hash = read_word(walk, string, walk->layout->object_size + WORD);
	if (own_hash != UINT64_MAX)
		return script_hash(hash, own_hash);
	struct python_span text = text_of(walk, string);
	return hash_span(walk, hash, &text, MAX_TEXT_BYTES);
}

static struct python_span lines_of(struct python_walk *walk, uint64_t lines)
{
	uint64_t size = read_word(walk, lines, walk->layout->object_size);
	return (struct python_span){lines + walk->layout->object_size + 2 * WORD,
				    size < MAX_LINES_BYTES ? size : MAX_LINES_BYTES, 1};
}

static void define_span(struct python_walk *walk, struct python_span span)
{
	script_define_word(walk->capture, span.unit);
	script_define_bytes(walk->capture, span.addr, span.size);
}

/*
 * A code object and all its strings can be freed and made again at the same addresses, so the key covers the text of
 * its name and of its file's. Each further page costs a system call. So the table of lines is read only for code that
 * has no real file, such as "<string>", where different functions often agree in all else.
 */
static uint64_t define_code(struct python_walk *walk, uint64_t code)
{
	const struct python_layout *layout = walk->layout;
	uint64_t name = read_word(walk, code, layout->code_name), file = read_word(walk, code, layout->code_file);
	uint64_t lines = read_word(walk, code, layout->code_lines);
	uint64_t first_line = read_bytes(walk, code + layout->code_first_line, sizeof(uint32_t));
	uint64_t key = script_hash(script_hash(script_hash(0, code), first_line), lines);
	key = script_hash(key, read_word(walk, code, layout->object_size)); /* From 3.11, the bytecode's length. */
	key = hash_string(walk, hash_string(walk, key, name), file);
	if (read_bytes(walk, file + layout->string_ascii_text, 1) == '<') {
		struct python_span table = lines_of(walk, lines);
		key = hash_span(walk, key, &table, HASHED_LINES_BYTES);
	}
	key |= 1;
	if (!walk->has_failed && script_define(walk->capture, key)) {
		script_define_word(walk->capture, first_line);
		define_span(walk, text_of(walk, name));
		define_span(walk, text_of(walk, file));
		define_span(walk, lines_of(walk, lines));
		walk->capture->definition_failed |= walk->has_failed;
		script_define_end(walk->capture);
	}
	return key;
}

static uint64_t instruction_of(struct python_walk *walk, uint64_t frame, uint64_t code)
{
	const struct python_layout *layout = walk->layout;
	if (layout->chain == PYTHON_FRAME_OBJECTS)
		return (int32_t)read_bytes(walk, frame + layout->frame_instruction, sizeof(int32_t));
	uint64_t bytecode = code + layout->code_bytecode;
	/* Without the GIL, each thread can have a copy of its own. They are listed after their count. */
	if (layout->code_thread_bytecodes) {
		uint32_t index = read_bytes(walk, frame + layout->frame_bytecode_index, sizeof(uint32_t));
		if (index)
			bytecode = read_word(walk, read_word(walk, code, layout->code_thread_bytecodes),
					     (index + 1) * WORD);
	}
	return read_word(walk, frame, layout->frame_instruction) - bytecode;
}

static uint64_t end_of_frame(struct python_walk *walk, uint64_t frame, uint64_t code)
{
	/* The depth of its stack and the count of its variables lie on either side of its first line. */
	uint64_t first_line = code + walk->layout->code_first_line;
	uint64_t words = read_bytes(walk, first_line - sizeof(uint32_t), sizeof(uint32_t)) +
			 read_bytes(walk, first_line + sizeof(uint32_t), sizeof(uint32_t));
	return frame + walk->layout->frame_variables + words * WORD;
}

/*
 * A new frame can become the current one a few instructions before it is linked to its caller. Until then it has the
 * link of whichever frame was there before. So the callers of a frame that has not begun must pass two checks: the
 * nearest function's frame must end where it starts, and the nearest generator must be the one that is running.
 */
static void check_link(struct python_walk *walk, uint64_t frame, uint64_t code, uint8_t owner, int64_t instruction)
{
	if (!walk->capture->frame_count && !walk->expected_generator) {
		if (owner == OWNER_GENERATOR || instruction > 0)
			return;
		walk->expected_end = frame % ARCH_PAGE_SIZE > CHUNK_HEADER_BYTES + WORD ? frame : 0;
		walk->expected_generator = read_word(walk, walk->state, walk->layout->thread_exception);
	} else if (owner == OWNER_GENERATOR) {
		walk->has_failed |=
			walk->expected_generator && frame != walk->expected_generator + GENERATOR_HEADER_BYTES;
		walk->expected_generator = 0;
	} else if (walk->expected_end) {
		walk->has_failed |= end_of_frame(walk, frame, code) != walk->expected_end;
		walk->expected_end = 0;
	}
}

/* False if there is no room for it. */
static bool add_frame(struct python_walk *walk, uint64_t frame, uint8_t owner, uint64_t position)
{
	uint64_t code = read_word(walk, frame, walk->layout->frame_code) & ~POINTER_TAGS;
	prefetch(code);
	prefetch(code + walk->layout->code_first_line);
	prefetch(code + walk->layout->code_name);
	/* Until define_frames(), the code's address stands in for its key. */
	struct script_frame captured = {position, {code, instruction_of(walk, frame, code)}};
	if (walk->layout->chain != PYTHON_FRAME_OBJECTS)
		check_link(walk, frame, code, owner, (int64_t)captured.words[PYTHON_WORD_INSTRUCTION]);
	return script_add_frame(walk->capture, &captured);
}

/*
 * Adds the frames from one up to, but not including, another. Returns whether there was room for them. Entry frames,
 * which begin C calls, are not added. They give their address to those that they called, unless these have a position.
 */
static bool add_frames(struct python_walk *walk, uint64_t frame, uint64_t end, uint64_t position)
{
	const struct python_layout *layout = walk->layout;
	struct script_capture *capture = walk->capture;
	uint32_t placed = capture->frame_count;
	for (unsigned links = 0; frame != end && !walk->has_failed; links++) {
		walk->has_failed = links == MAX_LINKS;
		uint8_t owner = layout->frame_owner ? read_bytes(walk, frame + layout->frame_owner, 1) : 0;
		if (owner >= FIRST_OWNER_IN_C) {
			for (; placed < capture->frame_count; placed++)
				capture->frames[placed].position = position ?: frame;
		} else if (!add_frame(walk, frame, owner, position)) {
			return false;
		}
		frame = read_word(walk, frame, layout->frame_previous);
	}
	/* A generator has no caller for a few instructions as it yields and resumes. */
	walk->has_failed |= layout->has_entry_frames && placed < capture->frame_count;
	return true;
}

/* Each record's frames must lead to those of the one before. The newest is published before it is filled in. */
static void add_c_frames(struct python_walk *walk, uint64_t c_frame, uint64_t frame)
{
	const struct python_layout *layout = walk->layout;
	uint64_t previous;
	for (unsigned links = 0; (previous = read_word(walk, c_frame, layout->c_frame_previous)); c_frame = previous) {
		uint64_t end = read_word(walk, previous, layout->c_frame_current);
		if (!add_frames(walk, frame, end, c_frame))
			return;
		frame = end;
		walk->has_failed |= ++links == MAX_LINKS;
	}
	/* The oldest record is a part of the thread state, and has no frames. */
	walk->has_failed |= frame || c_frame - walk->state >= ARCH_PAGE_SIZE;
}

/* Makes the checks that are left once the frames have been added. */
static void check_frames(struct python_walk *walk)
{
	const struct python_layout *layout = walk->layout;
	struct script_capture *capture = walk->capture;
	/* Outside any generator, the thread state's exception state is a part of itself. */
	if (capture->frame_count < SCRIPT_MAX_FRAMES)
		walk->has_failed |= walk->expected_end || (walk->expected_generator &&
							   walk->expected_generator - walk->state >= ARCH_PAGE_SIZE);
	uint64_t code = 0;
	for (uint32_t i = 0; i < capture->frame_count && !walk->has_failed; i++) {
		code = capture->frames[i].words[PYTHON_WORD_KEY];
		walk->has_failed |= !is_code(walk, code);
		prefetch(read_word(walk, code, layout->code_name) + layout->object_size);
		prefetch(read_word(walk, code, layout->code_file) + layout->object_size);
	}
	/* Before 3.11, a generator that passes an exception on to another is not linked to its caller. */
	if (layout->code_flags && code && read_bytes(walk, code + layout->code_flags, 2) & RESUMABLE_CODE)
		capture->is_incomplete = true;
}

/* Replaces the address of each frame's code with its key. Recursion repeats a code object. */
static void define_frames(struct python_walk *walk)
{
	uint64_t code = 0, key = 0;
	for (uint32_t i = 0; i < walk->capture->frame_count && !walk->has_failed; i++) {
		uint64_t *word = &walk->capture->frames[i].words[PYTHON_WORD_KEY];
		if (*word != code)
			key = define_code(walk, code = *word);
		*word = key;
	}
}

/* The newest frame of a function that has begun, or 0. Sets *end to where it ends. */
static uint64_t find_newest_function(struct python_walk *walk, uint64_t *end)
{
	uint64_t chunk = read_word(walk, walk->state, walk->layout->thread_chunk), newest = 0;
	uint64_t top = read_word(walk, walk->state, walk->layout->thread_chunk + WORD);
	*end = chunk + CHUNK_HEADER_BYTES + (read_word(walk, chunk, CHUNK_PREVIOUS) ? 0 : WORD);
	for (unsigned i = 0; i < SCRIPT_MAX_FRAMES && *end < top; i++) {
		uint64_t code = read_word(walk, *end, walk->layout->frame_code);
		if (!is_code(walk, code) || (int64_t)instruction_of(walk, *end, code) < 0)
			break;
		newest = *end;
		*end = end_of_frame(walk, newest, code);
	}
	return newest;
}

/*
 * For a current frame that is being linked or unlinked: finds its caller without that link. The caller is the newest
 * function or a running generator, and must pass the checks of check_link(). A generator that is being resumed or is
 * yielding can already or still count as running, so the one before it is tried too.
 */
static void add_frames_from_caller(struct python_walk *walk, uint64_t c_frame)
{
	walk->has_failed = false;
	uint64_t end, function = find_newest_function(walk, &end);
	uint64_t exception = read_word(walk, walk->state, walk->layout->thread_exception);
	uint64_t exceptions[] = {exception, read_word(walk, exception, EXCEPTION_PREVIOUS)};
	walk->has_failed = true;
	for (unsigned i = 0; i < 4 && walk->has_failed && function && exceptions[i / 2]; i++) {
		bool tries_generator = i % 2 == 0;
		exception = exceptions[i / 2];
		if (tries_generator && exception - walk->state < ARCH_PAGE_SIZE)
			continue;
		walk->has_failed = walk->capture->is_incomplete = false;
		walk->capture->frame_count = 0;
		walk->expected_end = end;
		walk->expected_generator = exception;
		uint64_t caller = tries_generator ? exception + GENERATOR_HEADER_BYTES : function;
		if (walk->layout->has_entry_frames)
			add_frames(walk, caller, 0, 0);
		else
			add_c_frames(walk, c_frame, caller);
		check_frames(walk);
	}
}

/* Whether it is this thread's, and is running Python. A thread has a state in each interpreter that it has entered. */
static bool is_running_state(struct python_walk *walk, uint64_t state)
{
	const struct python_layout *layout = walk->layout;
	uint32_t tid = walk->capture->tid;
	/* This spares a reader from outside most visits to other threads. Some versions keep the old id after a fork.
	 */
	if (layout->thread_native_id && tid != layout->main_tid &&
	    read_word(walk, state, layout->thread_native_id) != tid)
		return false;
	uint64_t frame = read_word(walk, state, layout->thread_frame);
	if (layout->chain == PYTHON_C_FRAMES)
		frame = frame - state >= ARCH_PAGE_SIZE;
	else if (layout->chain == PYTHON_ENTRY_FRAMES && frame - state < ARCH_PAGE_SIZE)
		frame = 0; /* From 3.15 an idle state has a frame within itself. */
	return frame && script_is_own_thread(walk->capture, read_word(walk, state, layout->thread_id));
}

static bool is_listed(struct python_walk *walk, uint64_t state, uint64_t interpreter)
{
	const struct python_layout *layout = walk->layout;
	uint64_t before = read_word(walk, state, layout->thread_prev);
	return state == (before ? read_word(walk, before, layout->thread_next)
				: read_word(walk, interpreter, layout->interpreter_threads));
}

static uint64_t *hint_for(const struct python_walk *walk, uint32_t tid)
{
	return &walk->capture->hints[1 + tid % (SCRIPT_HINT_WORDS - 1)];
}

/* The daemon will soon ask for the other threads too, and a search for each of thousands would take minutes. */
static void note_passed_state(struct python_walk *walk, uint64_t state)
{
	if (SCRIPT_IS_IN_DAEMON && walk->layout->thread_native_id)
		*hint_for(walk, (uint32_t)read_word(walk, state, walk->layout->thread_native_id)) = state;
}

/* 0 if the thread runs no Python. The newest interpreter comes first, which is the inner one if one calls another. */
static uint64_t find_thread_state(struct python_walk *walk)
{
	const struct python_layout *layout = walk->layout;
	uint64_t *hint = hint_for(walk, walk->capture->tid);
	uint64_t interpreter = read_word(walk, layout->interpreters_addr, 0);
	if (interpreter && *hint && !read_word(walk, interpreter, layout->interpreter_next) &&
	    is_running_state(walk, *hint) && is_listed(walk, *hint, interpreter))
		return *hint;
	walk->has_failed = false;
	for (unsigned links = 0; interpreter && links++ < MAX_THREAD_STATES;) {
		for (uint64_t state = read_word(walk, interpreter, layout->interpreter_threads);
		     state && links++ < MAX_THREAD_STATES; state = read_word(walk, state, layout->thread_next)) {
			if (is_running_state(walk, state))
				return *hint = state;
			note_passed_state(walk, state);
		}
		interpreter = read_word(walk, interpreter, layout->interpreter_next);
	}
	return 0;
}

SIGNAL_SAFE void python_walk(struct script_capture *capture)
{
	const struct python_layout *layout = (const struct python_layout *)capture->layout->words;
	struct python_walk walk = {.capture = capture, .layout = layout, .finalizing_addr = layout->finalizing_addr};
	if (!script_read(capture, walk.finalizing_addr, &walk.finalizing))
		return;
	/* During a shutdown, only the thread that carries it out may look at anything. */
	if (walk.finalizing && capture->tid != layout->main_tid)
		return;
	uint64_t state = walk.state = find_thread_state(&walk);
	if (state && walk.finalizing && state != walk.finalizing)
		return;
	uint64_t first = state ? read_word(&walk, state, layout->thread_frame) : 0;
	if (first && layout->chain == PYTHON_C_FRAMES)
		add_c_frames(&walk, first, read_word(&walk, first, layout->c_frame_current));
	else
		add_frames(&walk, first, 0, 0);
	check_frames(&walk);
	if (walk.has_failed && first && layout->thread_chunk)
		add_frames_from_caller(&walk, first);
	define_frames(&walk);
	if (walk.has_failed) {
		capture->frame_count = 0;
		capture->is_incomplete = true;
	}
}

SIGNAL_SAFE enum script_step python_step(struct script_capture *capture, struct arch_regs *regs, bool pc_is_exact)
{
	(void)capture;
	(void)regs;
	(void)pc_is_exact;
	return SCRIPT_DECLINED;
}
