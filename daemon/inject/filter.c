/*
 * Evaluates a seccomp filter for a call of which only a part is known. Classic BPF only jumps forwards, so one pass
 * visits every reachable instruction after all that lead to it, with the states of those paths merged.
 */
#include "daemon/inject/filter.h"

#include <linux/seccomp.h>
#include <string.h>

#include "daemon/inject/arch/seccomp.h"

#define UNKNOWN INT64_C(-1) /* Any other value is a 32-bit word. */
#define DATA_WORDS (sizeof(struct seccomp_data) / sizeof(uint32_t))

enum {
	REGISTER_A = BPF_MEMWORDS,
	REGISTER_X,
	CELL_COUNT,
};

struct state {
	bool reached;
	int64_t cells[CELL_COUNT]; /* The scratch memory, then the registers. */
};

struct evaluation {
	int64_t data[DATA_WORDS];
	struct state *states; /* On entry to each instruction. */
	size_t length;
};

static void filter_describe_call(const struct seccomp_call *call, int64_t data[DATA_WORDS])
{
	struct seccomp_data values = {.nr = call->number, .arch = ARCH_SECCOMP_AUDIT};
	struct seccomp_data known = {.nr = -1, .arch = UINT32_MAX};
	for (size_t i = 0; i < G_N_ELEMENTS(call->args); i++) {
		values.args[i] = call->args[i];
		known.args[i] = call->known_args & (1U << i) ? UINT64_MAX : 0;
	}
	uint32_t value_words[DATA_WORDS], known_words[DATA_WORDS];
	memcpy(value_words, &values, sizeof(values));
	memcpy(known_words, &known, sizeof(known));
	for (size_t i = 0; i < DATA_WORDS; i++)
		data[i] = known_words[i] ? value_words[i] : UNKNOWN;
}

/* Carries state to the instruction at to. False if there is none. */
static bool filter_flow(struct evaluation *evaluation, const struct state *state, uint64_t to)
{
	if (to >= evaluation->length)
		return false;
	struct state *next = &evaluation->states[to];
	if (!next->reached)
		*next = *state;
	for (size_t i = 0; i < CELL_COUNT; i++)
		if (next->cells[i] != state->cells[i])
			next->cells[i] = UNKNOWN;
	return true;
}

/* Loads, stores and moves. False for one that seccomp does not have. */
static bool filter_move(const struct evaluation *evaluation, const struct sock_filter *op, int64_t *cells)
{
	bool on_x = BPF_CLASS(op->code) == BPF_LDX || BPF_CLASS(op->code) == BPF_STX;
	int64_t *reg = &cells[on_x ? REGISTER_X : REGISTER_A];
	switch (op->code) {
	case BPF_LD | BPF_W | BPF_ABS:
		if (op->k >= sizeof(struct seccomp_data) || op->k % sizeof(uint32_t))
			return false;
		*reg = evaluation->data[op->k / sizeof(uint32_t)];
		return true;
	case BPF_LD | BPF_LEN:
	case BPF_LDX | BPF_LEN:
		*reg = sizeof(struct seccomp_data);
		return true;
	case BPF_LD: /* BPF_IMM is 0. */
	case BPF_LDX:
		*reg = op->k;
		return true;
	case BPF_LD | BPF_MEM:
	case BPF_LDX | BPF_MEM:
		if (op->k >= BPF_MEMWORDS)
			return false;
		*reg = cells[op->k];
		return true;
	case BPF_ST:
	case BPF_STX:
		if (op->k >= BPF_MEMWORDS)
			return false;
		cells[op->k] = *reg;
		return true;
	case BPF_MISC | BPF_TAX:
		cells[REGISTER_X] = cells[REGISTER_A];
		return true;
	case BPF_MISC | BPF_TXA:
		cells[REGISTER_A] = cells[REGISTER_X];
		return true;
	default:
		return false;
	}
}

static int64_t filter_compute(unsigned operation, uint32_t left, uint32_t right)
{
	switch (operation) {
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return (uint32_t)(left * right);
	case BPF_DIV:
		return left / right;
	case BPF_AND:
		return left & right;
	case BPF_OR:
		return left | right;
	case BPF_XOR:
		return left ^ right;
	case BPF_LSH:
		return right < 32 ? left << right : UNKNOWN; /* Longer shifts depend on the kernel's JIT. */
	case BPF_RSH:
		return right < 32 ? left >> right : UNKNOWN;
	case BPF_NEG:
		return -left;
	default:
		return UNKNOWN;
	}
}

/* False if it may divide by zero, which kills the thread. */
static bool filter_calculate(unsigned operation, int64_t *a, int64_t operand)
{
	if (operation == BPF_DIV && (operand == 0 || operand == UNKNOWN))
		return false;
	/* libseccomp compares a 32-bit argument by masking its upper half with 0. */
	if (operation == BPF_AND && operand == 0)
		*a = 0;
	else
		*a = *a == UNKNOWN || operand == UNKNOWN ? UNKNOWN : filter_compute(operation, *a, operand);
	return true;
}

/* 1 if the jump is taken, 0 if not, or UNKNOWN. */
static int64_t filter_compare(unsigned operation, int64_t a, int64_t operand)
{
	if (a == UNKNOWN || operand == UNKNOWN)
		return UNKNOWN;
	switch (operation) {
	case BPF_JEQ:
		return a == operand;
	case BPF_JGT:
		return a > operand;
	case BPF_JGE:
		return a >= operand;
	case BPF_JSET:
		return (a & operand) != 0;
	default:
		return UNKNOWN;
	}
}

static bool filter_result_allows(int64_t result)
{
	uint32_t action = result & SECCOMP_RET_ACTION_FULL;
	return result != UNKNOWN && (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
}

/* False if the instruction may end the filter with a refusal. */
static bool filter_step(struct evaluation *evaluation, const struct sock_filter *op, uint64_t at)
{
	struct state state = evaluation->states[at];
	int64_t *a = &state.cells[REGISTER_A];
	int64_t operand = BPF_SRC(op->code) == BPF_X ? state.cells[REGISTER_X] : op->k;
	switch (BPF_CLASS(op->code)) {
	case BPF_RET:
		return filter_result_allows(BPF_RVAL(op->code) == BPF_A ? *a : operand);
	case BPF_ALU:
		return filter_calculate(BPF_OP(op->code), a, operand) && filter_flow(evaluation, &state, at + 1);
	case BPF_JMP: {
		if (BPF_OP(op->code) == BPF_JA)
			return filter_flow(evaluation, &state, at + 1 + op->k);
		int64_t taken = filter_compare(BPF_OP(op->code), *a, operand);
		return (taken == 0 || filter_flow(evaluation, &state, at + 1 + op->jt)) &&
		       (taken == 1 || filter_flow(evaluation, &state, at + 1 + op->jf));
	}
	default:
		return filter_move(evaluation, op, state.cells) && filter_flow(evaluation, &state, at + 1);
	}
}

bool filter_always_allows(const struct sock_filter *program, size_t length, const struct seccomp_call *call)
{
	if (length == 0 || length > BPF_MAXINSNS)
		return false;
	g_autofree struct state *states = g_new0(struct state, length);
	struct evaluation evaluation = {.states = states, .length = length};
	filter_describe_call(call, evaluation.data);
	states[0].reached = true;
	for (size_t at = 0; at < length; at++)
		if (states[at].reached && !filter_step(&evaluation, &program[at], at))
			return false;
	return true;
}
