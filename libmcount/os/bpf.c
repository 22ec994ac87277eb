#include "libmcount/os/bpf.h"

#include <stdbool.h>

struct machine {
	uint32_t a, x;
	uint32_t memory[BPF_MEMWORDS];
};

static bool load(const struct machine *machine, const struct sock_filter *step,
		 const struct seccomp_data *call, uint32_t *into)
{
	if (BPF_MODE(step->code) == BPF_IMM)
		*into = step->k;
	else if (BPF_MODE(step->code) == BPF_LEN)
		*into = sizeof(*call);
	else if (BPF_MODE(step->code) == BPF_MEM && step->k < BPF_MEMWORDS)
		*into = machine->memory[step->k];
	else if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof(*call) - sizeof(*into))
		__builtin_memcpy(into, (const char *)call + step->k, sizeof(*into));
	else
		return false;
	return true;
}

static bool calculate(uint32_t *a, unsigned operation, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD:
		*a += operand;
		return true;
	case BPF_SUB:
		*a -= operand;
		return true;
	case BPF_MUL:
		*a *= operand;
		return true;
	case BPF_DIV:
		*a /= operand ? operand : 1;
		return operand != 0;
	case BPF_AND:
		*a &= operand;
		return true;
	case BPF_OR:
		*a |= operand;
		return true;
	case BPF_XOR:
		*a ^= operand;
		return true;
	case BPF_LSH:
		*a <<= operand & 31;
		return true;
	case BPF_RSH:
		*a >>= operand & 31;
		return true;
	case BPF_NEG:
		*a = -*a;
		return true;
	default:
		return false;
	}
}

/* Returns how many instructions a jump skips. */
static uint32_t distance(const struct sock_filter *step, uint32_t a, uint32_t operand)
{
	unsigned test = BPF_OP(step->code);
	bool holds = test == BPF_JEQ   ? a == operand
		     : test == BPF_JGT ? a > operand
		     : test == BPF_JGE ? a >= operand
				       : (a & operand) != 0;

	return test == BPF_JA ? step->k : holds ? step->jt : step->jf;
}

uint32_t bpf_run(const struct sock_filter *code, size_t length, const struct seccomp_data *call)
{
	struct machine machine; /* not zeroed whole: the compiler might call memset */
	bool is_valid = true;

	machine.a = machine.x = 0;
	for (size_t at = 0; is_valid && at < length; at++) {
		const struct sock_filter *step = &code[at];
		unsigned class = BPF_CLASS(step->code);
		uint32_t operand = BPF_SRC(step->code) == BPF_X ? machine.x : step->k;

		if (class == BPF_RET)
			return BPF_RVAL(step->code) == BPF_A ? machine.a : step->k;
		if (class == BPF_JMP)
			at += distance(step, machine.a, operand);
		else if (class == BPF_ALU)
			is_valid = calculate(&machine.a, BPF_OP(step->code), operand);
		else if (class == BPF_LD || class == BPF_LDX)
			is_valid = load(&machine, step, call,
					class == BPF_LD ? &machine.a : &machine.x);
		else if (class == BPF_MISC && BPF_MISCOP(step->code) == BPF_TAX)
			machine.x = machine.a;
		else if (class == BPF_MISC)
			machine.a = machine.x;
		else if (step->k < BPF_MEMWORDS)
			machine.memory[step->k] = class == BPF_ST ? machine.a : machine.x;
		else
			is_valid = false;
	}
	return 0;
}
