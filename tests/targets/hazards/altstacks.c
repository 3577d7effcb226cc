/*
 * Uses sigaltstack() and SA_ONSTACK in every way, and checks that it reads back what it set. It must not import
 * makecontext(), which would tell profd that it needs a stack.
 */
#include "agent/signal_stack.h"
#include "tests/targets/hazards/hazard.h"

#define CANARY 0xa5
#define AUTODISARM ((int)(1U << 31))
#define STACK_BYTES (64 * 1024UL)

static __thread stack_t expected = {.ss_flags = SS_DISABLE};
static char *fault_page;
static size_t stack_bytes = STACK_BYTES, handler_bytes;

/* The size of a signal frame, without the 8 KiB for AMX, which no thread here uses. */
static size_t frame_bytes(void)
{
	return sysconf(_SC_MINSIGSTKSZ) % 8192;
}

static void set_stack(void *start, size_t size, int flags)
{
	expected = (stack_t){.ss_sp = start, .ss_size = size, .ss_flags = size ? flags : SS_DISABLE};
	CHECK(sigaltstack(&expected, NULL) == 0);
}

static void burn_and_read_back(void)
{
	burn();
	stack_t found;
	CHECK(sigaltstack(NULL, &found) == 0);
	CHECK(found.ss_sp == expected.ss_sp && found.ss_size == expected.ss_size &&
	      found.ss_flags == expected.ss_flags);
}

static void start_reader(void)
{
	start_worker(burn_and_read_back);
}

static void on_crash(int number, siginfo_t *info, void *context)
{
	CHECK(!"it has not crashed");
}

/* As Rust does. */
static void guard_against_overflow(void)
{
	set_stack(map_guarded(2 * PAGE), 2 * PAGE, 0);
	memset(expected.ss_sp, CANARY, expected.ss_size);
	catch_signal(SIGSEGV, on_crash, SA_ONSTACK);
}

/* A signal frame starts with the address that its handler returns to, 24 bytes before the stack's setting. */
static void measure_ticks(void)
{
	burn_deep();
	burn_and_read_back();
	const volatile uint64_t *lowest = expected.ss_sp, *end = lowest + expected.ss_size / 8;
	while (lowest < end && *lowest == UINT64_C(0x0101010101010101) * CANARY)
		lowest++;
	const volatile uint64_t *frame = lowest;
	while (frame + 5 < end && (frame[3] != (uintptr_t)expected.ss_sp || frame[5] != expected.ss_size))
		frame++;
	CHECK((frame - lowest) * 8 <= TICK_STACK_BYTES);
}

static void use_stack(int number, siginfo_t *info, void *context)
{
	volatile char *block = __builtin_alloca(handler_bytes);
	for (size_t i = handler_bytes; i >= 512; i -= 512)
		block[i - 512] = 1;
	burn();
	for (size_t i = handler_bytes; i >= 512; i -= 512)
		CHECK(block[i - 512] == 1);
	if (number == SIGSEGV)
		CHECK(info->si_addr == fault_page && mprotect(fault_page, PAGE, PROT_WRITE) == 0);
}

static void raise_and_burn(void)
{
	CHECK(raise(SIGUSR1) == 0);
	burn_and_read_back();
}

static void fault_and_burn(void)
{
	CHECK(mprotect(fault_page, PAGE, PROT_NONE) == 0);
	*(volatile char *)fault_page = 1;
	burn_and_read_back();
}

/* The handler leaves no room for a second signal frame. */
static void fill_stack_on(int signal)
{
	handler_bytes = (stack_bytes - frame_bytes() - 256) / 512 * 512;
	fault_page = map_guarded(PAGE);
	set_stack(map_guarded(stack_bytes), stack_bytes, 0);
	catch_signal(signal, use_stack, SA_ONSTACK);
}

static void fill_stack(void)
{
	fill_stack_on(SIGUSR1);
}

static void use_part_of_large_stack(void)
{
	stack_bytes = 1 << 20;
	fill_stack();
	handler_bytes /= 2;
}

static void fill_large_stack(void)
{
	stack_bytes = 1 << 20;
	fill_stack();
	raise_and_burn();
}

static void fill_stack_with_all_blocked(void)
{
	fill_stack();
	struct sigaction action = {.sa_sigaction = use_stack, .sa_flags = SA_SIGINFO | SA_ONSTACK};
	CHECK(sigfillset(&action.sa_mask) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
}

static void fill_stack_on_faults(void)
{
	fill_stack_on(SIGSEGV);
	fault_and_burn();
}

static void recover_from_faults(void)
{
	fill_stack_on(SIGSEGV);
	handler_bytes = 1024;
}

static void disarm_in_handlers(void)
{
	recover_from_faults();
	set_stack(expected.ss_sp, STACK_BYTES, AUTODISARM);
}

/* With no alternate stack, SA_ONSTACK means the thread's own. */
static void use_thread_stack(void)
{
	handler_bytes = 4 << 20;
	catch_signal(SIGUSR1, use_stack, SA_ONSTACK);
}

static void use_shared_stack(void)
{
	static char stack[STACK_BYTES];
	if (!expected.ss_size)
		set_stack(stack, sizeof(stack), 0);
	pid_t self = gettid();
	burn_and_read_back();
	CHECK(self == gettid());
}

static void share_stack(void)
{
	catch_signal(SIGSEGV, on_crash, SA_ONSTACK);
	use_shared_stack();
	start_worker(use_shared_stack);
	while (hazard_workers[0].rounds == 0)
		doze();
}

static void use_tiny_stack(void)
{
	size_t size = frame_bytes() + 512;
	set_stack(map_guarded(2 * PAGE), size, 0);
}

static void use_unwritable_stack(void)
{
	set_stack(map_guarded(STACK_BYTES), STACK_BYTES, 0);
	CHECK(mprotect(expected.ss_sp, STACK_BYTES, PROT_NONE) == 0);
}

static NOINLINE void use_local_stack(void)
{
	char stack[STACK_BYTES];
	set_stack(stack, sizeof(stack), 0);
}

/* Its variable lies where the alternate stack's top does. */
static NOINLINE void reuse_local_stack(void)
{
	volatile char block[2 * STACK_BYTES];
	for (size_t i = 0; i < sizeof(block); i += 64)
		block[i] = CANARY;
	burn();
	for (size_t i = 0; i < sizeof(block); i += 64)
		CHECK(block[i] == (char)CANARY);
}

/* In turn one stack, another and none. */
static void change_in_each_phase(void)
{
	static int done;
	if (done < hazard_phase)
		set_stack(hazard_phase % 3 ? map_guarded(STACK_BYTES) : NULL, hazard_phase % 3 ? STACK_BYTES : 0, 0);
	done = hazard_phase;
	burn_and_read_back();
}

static void catch_only_crashes(void)
{
	set_stack(map_guarded(STACK_BYTES), STACK_BYTES, 0);
	catch_signal(SIGSEGV, on_crash, SA_ONSTACK);
}

/* The handler comes in phase 1, and first runs in phase 2. */
static void fill_stack_later(void)
{
	static int done;
	if (done == 0 && hazard_phase == 1) {
		handler_bytes = (STACK_BYTES - frame_bytes() - 256) / 512 * 512;
		catch_signal(SIGUSR1, use_stack, SA_ONSTACK);
	}
	done = hazard_phase;
	hazard_phase == 2 ? raise_and_burn() : burn_and_read_back();
}

static pthread_t first_user;

static void *use_as_signal_stack(void *memory)
{
	set_stack(memory, STACK_BYTES, 0);
	while (hazard_phase == 0)
		burn();
	return memory;
}

static void *use_as_own_stack(void *unused)
{
	for (;;)
		burn_and_read_back();
	return unused;
}

static void start_first_user(void)
{
	CHECK(pthread_create(&first_user, NULL, use_as_signal_stack, map_guarded(STACK_BYTES)) == 0);
}

/* In phase 1 a thread ends, and a new one runs on what was its alternate stack. */
static void hand_stack_on(void)
{
	static void *memory;
	if (hazard_phase && !memory) {
		pthread_attr_t attributes;
		CHECK(pthread_join(first_user, &memory) == 0 && pthread_attr_init(&attributes) == 0);
		CHECK(pthread_attr_setstack(&attributes, memory, STACK_BYTES) == 0);
		CHECK(pthread_create(&(pthread_t){0}, &attributes, use_as_own_stack, NULL) == 0);
	}
	burn();
}

static const struct variant variants[] = {
	{"none", start_reader, burn_and_read_back},
	{"for-crashes", guard_against_overflow, measure_ticks},
	{"masked-handler", fill_stack_with_all_blocked, raise_and_burn},
	{"recovers-from-faults", recover_from_faults, fault_and_burn},
	{"autodisarm", disarm_in_handlers, fault_and_burn},
	{"handler-without-stack", use_thread_stack, raise_and_burn},
	{"large", use_part_of_large_stack, raise_and_burn},
	{"unsafe-full-large", fill_large_stack, raise_and_burn},
	{"unsafe-full", fill_stack, raise_and_burn},
	{"unsafe-full-on-faults", fill_stack_on_faults, fault_and_burn},
	{"unsafe-shared", share_stack, use_shared_stack},
	{"unsafe-tiny", use_tiny_stack, burn_and_read_back},
	{"unsafe-unwritable", use_unwritable_stack, burn_and_read_back},
	{"unsafe-local", use_local_stack, reuse_local_stack},
	{"changes", NULL, change_in_each_phase, .special = true},
	{"full-later", catch_only_crashes, fill_stack_later, .special = true},
	{"handed-on", start_first_user, hand_stack_on, .special = true},
};
HAZARD_MAIN(variants)
