/* Keeps known values where only a careless interruption could change them. x86-64. */
#include "tests/targets/hazards/hazard.h"

#define SPIN "mov $300000, %%ecx; 1: loop 1b;" /* Changes no flag. */
#define GENERAL "rax,rbx,rdx,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15"
#define SIXTEEN "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define FLAGS 0xcd5 /* Carry, parity, adjust, zero, sign, direction and overflow. */

static void keep_errno(void)
{
	*(volatile int *)&errno = 4242;
	burn();
	CHECK(*(volatile int *)&errno == 4242);
}

static void keep_general(void)
{
	uint64_t changed;
	__asm__ volatile(".set value, -77; .irp r," GENERAL "; mov $value, %%\\r; .set value, value * 3; .endr;" SPIN
			 ".set value, -77; .irp r," GENERAL "; xor $value, %%\\r; or %%\\r, %%rcx;"
			 ".set value, value * 3; .endr"
			 : "=c"(changed)
			 :
			 : "rax", "rbx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15");
	CHECK(changed == 0);
}

static void need_avx(void)
{
	if (!__builtin_cpu_supports("avx"))
		hazard_skip("this CPU has no AVX");
}

static NOINLINE void keep_vectors(void)
{
	uint8_t before[16][32], after[16][32];
	for (size_t i = 0; i < sizeof(before); i++)
		before[i / 32][i % 32] = i % 251 + 1;
	__asm__ volatile(".irp n," SIXTEEN "; vmovdqu 32 * \\n(%0), %%ymm\\n; .endr;" SPIN ".irp n," SIXTEEN
			 "; vmovdqu %%ymm\\n, 32 * \\n(%1); .endr; vzeroupper"
			 :
			 : "r"(before), "r"(after)
			 : "rcx", "memory");
	CHECK(memcmp(before, after, sizeof(before)) == 0);
}

static void keep_flags(void)
{
	static uint64_t wanted;
	uint64_t found;
	wanted ^= FLAGS;
	__asm__ volatile("lea -128(%%rsp), %%rsp; push %1; popf;" SPIN "pushf; pop %0; cld; lea 128(%%rsp), %%rsp"
			 : "=r"(found)
			 : "r"(wanted)
			 : "rcx", "cc");
	CHECK((found & FLAGS) == wanted);
}

/* It makes calls, so the compiler keeps nothing of its own below the stack pointer. */
static void keep_red_zone(void)
{
	uint64_t changed;
	__asm__ volatile(".irp n," SIXTEEN "; movq $~\\n, -8 - 8 * \\n(%%rsp); .endr;" SPIN ".irp n," SIXTEEN
			 "; mov -8 - 8 * \\n(%%rsp), %%rax; xor $~\\n, %%rax; or %%rax, %%rcx; .endr"
			 : "=c"(changed)
			 :
			 : "rax", "memory");
	CHECK(changed == 0);
	sched_yield();
}

static const struct variant variants[] = {
	{"errno", NULL, keep_errno}, {"general", NULL, keep_general},   {"vectors", need_avx, keep_vectors},
	{"flags", NULL, keep_flags}, {"red-zone", NULL, keep_red_zone},
};
HAZARD_MAIN(variants)
