/* Spins where the unwind data lies, with values in rbp and on the stack that no walk should follow. x86-64. */
#include "tests/targets/hazards/hazard.h"

/* void NAME(uintptr_t junk): spins with junk in rbp and on top of the stack, under the given unwind rules. */
#define MISLEADING(name, rules) \
	void name(uintptr_t junk); \
	__asm__(".text; .type " #name ", @function; " #name ": .cfi_startproc; push %rbp; push %rdi;" \
		"mov %rdi, %rbp; " rules "; mov $200000, %ecx; 1: dec %ecx; jnz 1b; pop %rdi; pop %rbp; ret;" \
		".cfi_endproc; .size " #name ", . - " #name)

MISLEADING(frame_in_rbp, ".cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16");
MISLEADING(frame_in_rdi, ".cfi_def_cfa %rdi, 8");
MISLEADING(frame_far_away, ".cfi_def_cfa %rsp, 0x7ffffff0");
MISLEADING(frame_past_the_top, ".cfi_def_cfa %rsp, 30000");
MISLEADING(frame_of_no_size, ".cfi_def_cfa %rsp, 0");
MISLEADING(frame_is_signal, ".cfi_signal_frame");
MISLEADING(frame_behind_pointer, ".cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8"); /* *(rsp + 0) + 8 */

static uintptr_t junk[9];
static void (*generated)(uintptr_t);

static void make_junk(void)
{
	char *page = map_guarded(PAGE);
	uintptr_t *cycle = (uintptr_t *)page;
	cycle[0] = (uintptr_t)cycle;
	cycle[1] = (uintptr_t)frame_in_rbp + 12;
	void *past_the_end = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0); /* SIGBUS. */
	const uintptr_t values[COUNT(junk)] = {0,
					       1,
					       (uintptr_t)cycle,
					       (uintptr_t)page - 64,
					       (uintptr_t)page + PAGE - 12,
					       (uintptr_t)past_the_end,
					       UINT64_C(1) << 63,
					       UINT64_C(0xffffffffff600000),
					       -8};
	memcpy(junk, values, sizeof(junk));
}

static void with_all_junk(void (*function)(uintptr_t))
{
	for (size_t i = 0; i < COUNT(junk); i++)
		function(junk[i]);
}

static void wrong_rules(void)
{
	void (*const functions[])(uintptr_t) = {frame_in_rdi,     frame_far_away,  frame_past_the_top,
						frame_of_no_size, frame_is_signal, frame_behind_pointer};
	for (size_t i = 0; i < COUNT(functions); i++)
		with_all_junk(functions[i]);
}

static void junk_in_rbp(void)
{
	with_all_junk(frame_in_rbp);
}

/* Code with no file behind it is walked by frame pointer. */
static void generate(void)
{
	make_junk();
	char *code = map_guarded(PAGE);
	memcpy(code, (void *)frame_in_rbp, 32);
	CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
	generated = (void (*)(uintptr_t))code;
}

static void junk_in_generated_code(void)
{
	with_all_junk(generated);
}

static const struct variant variants[] = {
	{"wrong-rules", make_junk, wrong_rules},
	{"junk-in-rbp", make_junk, junk_in_rbp},
	{"generated-code", generate, junk_in_generated_code},
};
HAZARD_MAIN(variants)
