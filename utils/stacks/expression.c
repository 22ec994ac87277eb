#include "utils/stacks/expression.h"

#include <dwarf.h>

#define MAX_OPERATIONS 64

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

bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *operations,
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
			if (!target_read(context->target, *top, top, sizeof(*top)))
				return false;
		} else if (at->atom != DW_OP_stack_value) {
			if (--depth == 0 || !combine(at->atom, top - 1, *top))
				return false;
		}
	}
	*result = depth ? stack[depth - 1] : 0;
	return depth > 0;
}
