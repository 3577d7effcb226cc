/*
 * Finds the JavaScript frames among a stack's machine frames. All of V8's code keeps frame pointers, so the native walk
 * has found them already, and each holds its function at a fixed place. Only the innermost code may have no frame.
 */
#include "agent/script/v8/arch/arch.h"
#include "agent/script/v8/layout.h"

#define WORD sizeof(uint64_t)
/* A frame pointer points at the saved one, and the return address is above that. */
#define FRAME_LINK_BYTES (2 * WORD)
/* A builtin without a frame has pushed at most this much on top of its return address. */
#define MAX_PUSHED_BYTES (48 * WORD)
/* No two builtins are further apart. */
#define MAX_BUILTINS_BYTES (UINT64_C(4) << 20)
/* The daemon reads a piece of code whole, so it is woken only once for addresses that lie this close together. */
#define WAKE_DISTANCE 1024
/* About as many cache misses as a processor keeps in flight. */
#define PREFETCHED_FRAMES 8

struct v8_walk {
	struct script_capture *capture;
	const struct v8_layout *layout;
	/* Most callers are in the same script as their callee. */
	uint64_t script, heap;
	uint32_t script_id;
	bool has_function; /* Whether a frame of a function has been added. */
	uint64_t offset_register; /* For the innermost function, if the leaf may be a bytecode handler; else 0. */
};

/* A machine frame. */
struct v8_machine_frame {
	uint64_t address, sp, fp;
	uint64_t code; /* What script_code_at() says of the address. */
};

static bool range_holds(const struct script_range *range, uint64_t addr)
{
	return addr - range->start < range->size;
}

/* 0 if it cannot be read. */
static uint64_t word_at(const struct v8_walk *walk, uint64_t addr)
{
	uint64_t word;
	return script_read(walk->capture, addr, &word) ? word : 0;
}

/* The bytes from an offset in a tagged object to the end of their word. 0 if it is no object. */
static uint64_t field_of(const struct v8_walk *walk, uint64_t object, int32_t offset)
{
	return v8_is_object(object) ? word_at(walk, object - 1 + (offset & -WORD)) >> offset % WORD * 8 : 0;
}

/*
 * While the collector moves an object, the old copy stays whole until nothing refers to it. Only its first word
 * changes: it was the object's map, which has the type, and becomes the untagged address of the new copy.
 */
static int32_t type_of(const struct v8_walk *walk, uint64_t object)
{
	uint64_t map = field_of(walk, object, 0);
	if (!v8_is_object(map))
		map = word_at(walk, map);
	return (uint16_t)field_of(walk, map, walk->layout->map_type);
}

static bool enter_script(struct v8_walk *walk, uint64_t holder)
{
	const struct v8_layout *layout = walk->layout;
	uint64_t script = holder;
	int32_t type = type_of(walk, holder);
	if (type == layout->debug_info_type) {
		script = field_of(walk, holder, layout->debug_info_script);
		type = type_of(walk, script);
	}
	if (type != layout->script_type)
		return false;
	uint64_t header = script & -V8_CHUNK_SIZE;
	if (layout->chunk_metadata)
		header = word_at(walk, header + layout->chunk_metadata);
	walk->heap = word_at(walk, header + layout->chunk_heap);
	walk->script_id = field_of(walk, script, layout->script_id) >> V8_SMI_SHIFT;
	walk->script = holder;
	return true;
}

/* False unless it is a function of a script. A builtin such as Array.prototype.map is not. */
static bool identify(struct v8_walk *walk, uint64_t function, union v8_frame *frame)
{
	const struct v8_layout *layout = walk->layout;
	uint64_t shared = field_of(walk, function, layout->function_shared);
	if (type_of(walk, shared) != layout->shared_type)
		return false;
	uint64_t script = field_of(walk, shared, layout->shared_script);
	if (script != walk->script && !enter_script(walk, script))
		return false;
	frame->heap = walk->heap;
	frame->script_id = walk->script_id;
	frame->literal_id = field_of(walk, shared, layout->shared_literal_id);
	frame->tid = walk->capture->tid;
	return frame->heap;
}

static bool is_new(struct script_capture *capture, uint64_t key)
{
	bool defines = script_define(capture, key | 1);
	if (defines)
		script_define_end(capture);
	return defines;
}

/*
 * The daemon names frames from the live heap, so it must hear at once of a function that is new to it. New code of a
 * known one can wait a little: in a large program most samples have some, and waking costs as much as the walk. But a
 * program that is making scripts may also be dropping them, with their code.
 */
static void add_frame(struct v8_walk *walk, union v8_frame *frame, uint64_t address, uint64_t position)
{
	struct script_capture *capture = walk->capture;
	frame->address = address;
	frame->code_check = v8_code_check(word_at(walk, address & -WORD));
	walk->offset_register = frame->heap ? 0 : walk->offset_register;
	frame->is_innermost = !walk->has_function;
	walk->has_function |= frame->heap && !frame->is_tentative;
	uint64_t script_key = script_hash(frame->heap + frame->tid, (uint64_t)frame->script_id << 32);
	uint64_t function_key = script_hash(script_key, frame->literal_id);
	if (frame->heap && is_new(capture, script_hash(function_key, address / WAKE_DISTANCE))) {
		enum script_urgency urgency = !is_new(capture, function_key) ? SCRIPT_SEND_SOON
					      : !is_new(capture, script_key) ? SCRIPT_SEND_NOW
									     : SCRIPT_SEND_NOW_FOR_A_WHILE;
		capture->urgency = urgency > capture->urgency ? urgency : capture->urgency;
	}
	struct script_frame captured = {position, {frame->words[0], frame->words[1], frame->words[2], frame->words[3]}};
	script_add_frame(capture, &captured);
}

/* 0 unless the frame looks interpreted. An optimised frame can too, which the daemon finds out from its address. */
static uint32_t bytecode_offset(const struct v8_walk *walk, const struct v8_machine_frame *machine)
{
	const struct v8_layout *layout = walk->layout;
	uint64_t slot = machine->fp + layout->frame_bytecode_offset, saved = word_at(walk, slot);
	if (slot < machine->sp || !saved || !v8_is_smi(saved))
		return 0;
	uint64_t bytecode = word_at(walk, machine->fp + layout->frame_bytecode);
	if (type_of(walk, bytecode) != layout->bytecode_type)
		return 0;
	/* A handler keeps the offset in a register, and saves it in the frame only before a call. */
	uint64_t offset = walk->offset_register;
	if (offset &&
	    offset + 1 - layout->bytecode_data < field_of(walk, bytecode, layout->bytecode_length) >> V8_SMI_SHIFT)
		return offset;
	return saved >> V8_SMI_SHIFT;
}

static uint64_t v8_code_at(const struct v8_walk *walk, uint64_t addr)
{
	uint64_t code = script_code_at(walk->capture, addr);
	return code == SCRIPT_CODE_GENERATED || range_holds(&walk->layout->builtins, code) ? code : 0;
}

/*
 * A builtin that runs in a script function's frame has made none of its own, so the native walk has skipped its caller.
 * Returns the address of the call if that caller is generated code, and otherwise 0.
 */
static uint64_t find_call(const struct v8_walk *walk, const struct v8_machine_frame *machine)
{
	for (uint64_t slot = machine->sp; slot < machine->fp && slot < machine->sp + MAX_PUSHED_BYTES; slot += WORD) {
		uint64_t word = word_at(walk, slot), code = v8_code_at(walk, word);
		if (code)
			return code == SCRIPT_CODE_GENERATED ? word - 1 : 0;
	}
	return 0;
}

/*
 * A function can have moved since a copy of the stack was made, and another can be in its place. Bytecode seldom moves,
 * and an interpreted or baseline frame has its own, so that shows whether the function is the right one.
 */
static bool has_bytecode_of(const struct v8_walk *walk, const struct v8_machine_frame *machine, uint64_t function)
{
	const struct v8_layout *layout = walk->layout;
	uint64_t data = field_of(walk, field_of(walk, function, layout->function_shared), layout->shared_data);
	uint64_t bytecode = word_at(walk, machine->fp + layout->frame_bytecode);
	return v8_is_object(bytecode) && (bytecode == data || bytecode == field_of(walk, data, layout->code_data));
}

/* Adds what runs in a frame that is set up. With is_frameless, the code at its address is a callee without a frame. */
static void add_framed(struct v8_walk *walk, const struct v8_machine_frame *machine, bool is_frameless)
{
	const struct v8_layout *layout = walk->layout;
	union v8_frame frame = {0};
	/* A function's frame has its context here. Other frames have twice the number of their type. */
	uint64_t marker = word_at(walk, machine->fp + layout->frame_marker);
	uint64_t function = word_at(walk, machine->fp + layout->frame_function);
	if (!v8_is_object(marker) || !identify(walk, function, &frame)) {
		if (v8_is_object(marker) && range_holds(&layout->interpreter, machine->code) &&
		    walk->capture->source == SCRIPT_STACK_COPY)
			add_frame(walk, &frame, 0, machine->sp); /* Its function has gone. */
		if (machine->code == SCRIPT_CODE_GENERATED && !is_frameless &&
		    marker / 2 != (uint64_t)layout->wasm_frame_type)
			add_frame(walk, &frame, machine->address, machine->sp);
		return;
	}
	frame.bytecode_offset = bytecode_offset(walk, machine);
	frame.is_tentative = walk->capture->source == SCRIPT_STACK_COPY && !has_bytecode_of(walk, machine, function);
	if (range_holds(&layout->interpreter, machine->code) || range_holds(&layout->handlers, machine->code))
		add_frame(walk, &frame, frame.bytecode_offset ? 0 : find_call(walk, machine), machine->sp);
	else if (machine->code == SCRIPT_CODE_GENERATED && !is_frameless)
		add_frame(walk, &frame, machine->address, machine->sp);
	else
		add_frame(walk, &frame, find_call(walk, machine), machine->fp + FRAME_LINK_BYTES);
}

/* Where V8 cannot map its builtins next to its generated code, it copies them there. Calls of them are then direct. */
static bool is_copied_builtin(const struct v8_walk *walk, uint64_t pc, uint64_t return_addr)
{
	return v8_code_at(walk, return_addr) &&
	       arch_v8_call_target(walk->capture, return_addr) - pc + MAX_BUILTINS_BYTES < 2 * MAX_BUILTINS_BYTES;
}

/* Generated code that was interrupted can be at any point of making or leaving its frame. */
static void add_interrupted(struct v8_walk *walk, struct v8_machine_frame *machine)
{
	const struct arch_regs *regs = walk->capture->regs;
	int32_t function_offset = walk->layout->frame_function;
	enum arch_v8_phase phase = arch_v8_phase(walk->capture, machine->address);
	uint64_t top = word_at(walk, machine->sp + (phase == ARCH_V8_SAVED_FP ? WORD : 0));
	bool is_frameless = phase == ARCH_V8_BODY ? is_copied_builtin(walk, machine->address, top)
						  : phase != ARCH_V8_LEAVING && v8_code_at(walk, top);
	bool is_walked_by_fp = machine->fp == regs->value[ARCH_REG_FP];
	if (!is_frameless && is_walked_by_fp && machine->fp + function_offset >= machine->sp) {
		add_framed(walk, machine, false);
		return;
	}
	/* After its frame has been dropped, the function is still there in the red zone. */
	uint64_t function = phase == ARCH_V8_LEAVING ? word_at(walk, machine->sp + function_offset)
			    : phase == ARCH_V8_LEFT  ? word_at(walk, machine->sp - WORD + function_offset)
						     : regs->value[ARCH_V8_REG_FUNCTION];
	union v8_frame frame = {.is_tentative = true};
	identify(walk, function, &frame);
	add_frame(walk, &frame, machine->address, machine->sp);
	if (is_frameless && is_walked_by_fp)
		add_framed(walk, machine, true);
}

/*
 * A frame leads to its function, that to its shared information, and that to its script, each on a page that is seldom
 * in the processor's caches. Following several frames one link at a time lets those misses overlap.
 */
static __attribute__((noinline)) void prefetch_frames(const struct v8_walk *walk, uint32_t first)
{
	const struct script_capture *capture = walk->capture;
	const struct v8_layout *layout = walk->layout;
	uint64_t objects[PREFETCHED_FRAMES];
	for (int link = 0; link < 3; link++) {
		for (uint32_t i = 0; i < PREFETCHED_FRAMES && first + i + 1 < capture->machine_count; i++) {
			uint64_t address = capture->addrs[first + i],
				 fp = capture->sps[first + i + 1] - FRAME_LINK_BYTES;
			if (link)
				objects[i] = field_of(walk, objects[i],
						      link == 1 ? layout->function_shared : layout->shared_script);
			else if (fp + layout->frame_function >= capture->sps[first + i] && v8_code_at(walk, address) &&
				 v8_is_object(word_at(walk, fp + layout->frame_marker)))
				objects[i] = word_at(walk, fp + layout->frame_function);
			else
				objects[i] = 0;
			__builtin_prefetch((const void *)address);
			__builtin_prefetch((const void *)objects[i]);
			__builtin_prefetch((const void *)(objects[i] + layout->shared_literal_id));
		}
	}
}

SIGNAL_SAFE void v8_walk(struct script_capture *capture)
{
	struct v8_walk walk = {.capture = capture, .layout = (const struct v8_layout *)capture->layout->words};
	for (uint32_t i = 0; i + 1 < capture->machine_count; i++) {
		if (i % PREFETCHED_FRAMES == 0 && capture->source == SCRIPT_IN_THREAD)
			prefetch_frames(&walk, i);
		struct v8_machine_frame machine = {.address = capture->addrs[i],
						   .sp = capture->sps[i],
						   .fp = capture->sps[i + 1] - FRAME_LINK_BYTES,
						   .code = v8_code_at(&walk, capture->addrs[i])};
		bool is_interrupted = !i && capture->pc_is_exact;
		/* A handler may have a small frame of its own, below that of the function that it interprets. */
		if (is_interrupted &&
		    (machine.code == SCRIPT_CODE_GENERATED || range_holds(&walk.layout->handlers, machine.code)))
			walk.offset_register = capture->regs->value[ARCH_V8_REG_BYTECODE_OFFSET];
		else if (i > 1)
			walk.offset_register = 0;
		if (is_interrupted && machine.code == SCRIPT_CODE_GENERATED)
			add_interrupted(&walk, &machine);
		else if (machine.code && machine.fp + walk.layout->frame_function >= machine.sp)
			add_framed(&walk, &machine, false);
	}
}

SIGNAL_SAFE enum script_step v8_step(struct script_capture *capture, struct arch_regs *regs, bool pc_is_exact)
{
	(void)capture;
	(void)regs;
	(void)pc_is_exact;
	return SCRIPT_DECLINED;
}
