#include "utils/symbols/unwind_step.h"

#include <dwarf.h>

#define MAX_OPERATIONS 64

/* The registers that a caller can rely on after a call, and its return address. */
#define KEPT_REGISTERS                                                                             \
	(ARCH_CALLEE_SAVED | REGISTER_BIT(ARCH_UNWIND_SP) | REGISTER_BIT(ARCH_UNWIND_IP))

struct expression_context {
	const struct unwind_memory *memory;
	const struct registers *registers;
	uint64_t cfa;
};

static bool dereference(const struct expression_context *context, uint64_t *value)
{
	return context->memory->read_word(context->memory->context, *value, value);
}

/* For the operations that push a value and take none. */
static bool find_operand(const struct expression_context *context, const Dwarf_Op *operation,
			 uint64_t *value)
{
	unsigned atom = operation->atom;
	uint64_t number = operation->number, offset = 0;

	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
		offset = number;
		number = atom - DW_OP_breg0;
	} else if (atom == DW_OP_bregx) {
		offset = operation->number2;
	} else if (atom != DW_OP_regx) {
		bool is_literal = atom >= DW_OP_lit0 && atom <= DW_OP_lit31;

		*value = atom == DW_OP_call_frame_cfa ? context->cfa
			 : is_literal		      ? atom - DW_OP_lit0
						      : number;
		return atom == DW_OP_call_frame_cfa || is_literal ||
		       (atom >= DW_OP_const1u && atom <= DW_OP_consts);
	}
	if (!registers_have(context->registers, number))
		return false;
	*value = context->registers->values[number] + offset;
	return true;
}

static bool combine(unsigned atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* False if it needs a register that is not known, unreadable memory, or a rare operation. */
static bool evaluate(const struct expression_context *context, const Dwarf_Op *operations,
		     size_t count, uint64_t *result)
{
	uint64_t stack[MAX_OPERATIONS];
	size_t depth = 0;

	if (count > MAX_OPERATIONS)
		return false;
	for (const Dwarf_Op *at = operations; at < operations + count; at++) {
		if (find_operand(context, at, &stack[depth])) {
			depth++;
			continue;
		}
		if (!depth)
			return false;

		uint64_t *top = &stack[depth - 1];

		if (at->atom == DW_OP_plus_uconst) {
			*top += at->number;
		} else if (at->atom == DW_OP_deref) {
			if (!dereference(context, top))
				return false;
		} else if (at->atom != DW_OP_stack_value) {
			if (--depth == 0 || !combine(at->atom, top - 1, *top))
				return false;
		}
	}
	*result = depth ? stack[depth - 1] : 0;
	return depth > 0;
}

/* Sets a register of the caller's if it can. False if the rules say that it has no value. */
static bool restore(const struct expression_context *context, Dwarf_Frame *rules, unsigned number,
		    struct registers *caller)
{
	Dwarf_Op room[3], *operations;
	size_t count;
	uint64_t value;

	if (dwarf_frame_register(rules, (int)number, room, &operations, &count) != 0)
		return true;
	if (!count) {
		if ((!operations || (ARCH_CALLEE_SAVED >> number & 1)) &&
		    registers_have(context->registers, number))
			registers_set(caller, number, context->registers->values[number]);
		return !operations;
	}

	unsigned last = operations[count - 1].atom;

	if (evaluate(context, operations, count, &value) &&
	    (last == DW_OP_stack_value || last == DW_OP_regx || dereference(context, &value)))
		registers_set(caller, number, value);
	return true;
}

/* How far from the CFA the rules say that a register is saved, or 0. */
static uint64_t saved_offset(const struct expression_context *context, Dwarf_Frame *rules,
			     unsigned number)
{
	Dwarf_Op room[3], *operations;
	size_t count;
	uint64_t address;

	return dwarf_frame_register(rules, (int)number, room, &operations, &count) == 0 && count &&
			       operations[0].atom == DW_OP_call_frame_cfa &&
			       evaluate(context, operations, count, &address)
		       ? address - context->cfa
		       : 0;
}

/* Without a stack pointer, a function's frame pointer still shows where its frame record is. */
static bool find_cfa_by_record(struct expression_context *context, Dwarf_Frame *rules)
{
	const struct registers *registers = context->registers;
	uint64_t offset = saved_offset(context, rules, ARCH_UNWIND_FP);

	if (!offset || !registers_have(registers, ARCH_UNWIND_FP) ||
	    registers_have(registers, ARCH_UNWIND_SP) ||
	    registers->values[ARCH_UNWIND_FP] < registers->values[ARCH_UNWIND_SP] ||
	    saved_offset(context, rules, ARCH_UNWIND_LINK) != offset + ARCH_RECORD_RETURN)
		return false;
	context->cfa = registers->values[ARCH_UNWIND_FP] - offset;
	return true;
}

enum step unwind_step(Dwarf_Frame *rules, const struct unwind_memory *memory,
		      struct registers *registers, bool *is_in_call)
{
	struct expression_context context = { memory, registers, 0 };
	struct registers caller = { 0 };
	bool is_signal;
	Dwarf_Op *operations;
	size_t count;

	if (!rules)
		return STEP_NO_RULES;

	int link = dwarf_frame_info(rules, NULL, NULL, &is_signal);

	if (link < 0 || link >= ARCH_REGISTERS || dwarf_frame_cfa(rules, &operations, &count) != 0)
		return STEP_FAILED;
	if (!evaluate(&context, operations, count, &context.cfa) &&
	    !find_cfa_by_record(&context, rules))
		return STEP_NO_BASE;
	for (unsigned number = 0; number < ARCH_REGISTERS; number++) {
		bool is_link = number == (unsigned)link;

		if ((is_signal || is_link || (KEPT_REGISTERS >> number & 1)) &&
		    !restore(&context, rules, number, &caller) && is_link)
			return STEP_OUTERMOST;
	}
	if (!registers_have(&caller, (unsigned)link))
		return STEP_FAILED;
	if (!caller.values[link])
		return STEP_OUTERMOST;
	if (!registers_have(&caller, ARCH_UNWIND_SP))
		registers_set(&caller, ARCH_UNWIND_SP, context.cfa);
	registers_set(&caller, ARCH_UNWIND_IP, arch_strip(caller.values[link]));

	/* The call has overwritten the caller's own link register. */
	if (link != ARCH_UNWIND_IP && !is_signal)
		caller.known &= ~REGISTER_BIT(link);
	if (memcmp(caller.values, registers->values, sizeof(caller.values)) == 0)
		return STEP_FAILED;
	*registers = caller;
	*is_in_call = !is_signal;
	return STEP_TAKEN;
}

bool unwind_past_signal(const uint8_t *code, const struct unwind_memory *memory,
			struct registers *registers, bool *is_in_call)
{
	struct registers interrupted = { .known = ALL_REGISTERS };
	uint64_t offset = arch_interrupted_registers(code);
	uint64_t start = registers->values[ARCH_UNWIND_SP] + offset;

	if (!offset)
		return false;
	for (size_t i = 0; i < ARCH_REGISTERS; i++)
		if (!memory->read_word(memory->context, start + i * sizeof(uint64_t),
				       &interrupted.values[i]))
			return false;
	*registers = interrupted;
	*is_in_call = false;
	return true;
}
