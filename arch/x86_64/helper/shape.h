/* An instruction's shape is all that a plan needs of it, apart from its target. */
#pragma once

#include <string.h>

#include "arch/helper/decode.h"
#include "arch/helper/encoding.h"

/* A flow, and the way in which the instruction's last bytes give its target. */
enum kind {
	KIND_PLAIN,
	KIND_CONSTANT,
	KIND_LONG_CONSTANT,
	KIND_PADDING,
	KIND_ADDRESS,
	KIND_CALL,
	KIND_CALL_BY_SLOT,
	KIND_CALL_COMPUTED,
	KIND_JUMP,
	KIND_SHORT_JUMP,
	KIND_JUMP_BY_SLOT,
	KIND_JUMP_COMPUTED,
	KIND_BRANCH,
	KIND_SHORT_BRANCH,
	KIND_END,
	KIND_UNKNOWN,
};

static const struct {
	uint8_t flow;
	uint8_t width; /* of the target, or of the distance to it */
} shape_kinds[] = {
	[KIND_PLAIN] = { ARCH_PLAIN, 0 },
	[KIND_CONSTANT] = { ARCH_CONSTANT, 4 },
	[KIND_LONG_CONSTANT] = { ARCH_CONSTANT, 8 },
	[KIND_PADDING] = { ARCH_PADDING, 0 },
	[KIND_ADDRESS] = { ARCH_ADDRESS, 4 },
	[KIND_CALL] = { ARCH_CALL, 4 },
	[KIND_CALL_BY_SLOT] = { ARCH_CALL_INDIRECT, 4 },
	[KIND_CALL_COMPUTED] = { ARCH_CALL_INDIRECT, 0 },
	[KIND_JUMP] = { ARCH_JUMP, 4 },
	[KIND_SHORT_JUMP] = { ARCH_JUMP, 1 },
	[KIND_JUMP_BY_SLOT] = { ARCH_JUMP_INDIRECT, 4 },
	[KIND_JUMP_COMPUTED] = { ARCH_JUMP_INDIRECT, 0 },
	[KIND_BRANCH] = { ARCH_BRANCH, 4 },
	[KIND_SHORT_BRANCH] = { ARCH_BRANCH, 1 },
	[KIND_END] = { ARCH_END, 0 },
	[KIND_UNKNOWN] = { ARCH_UNKNOWN, 0 },
};

/* An instruction's kind and size in one byte, which is never 0. */
#define SHAPE(kind, size) ((unsigned)(kind) << 4 | (size))
#define SHAPE_KIND(shape) ((shape) >> 4)
#define SHAPE_SIZE(shape) ((shape) % 16)

/* The shape of the instruction at `code`. Fills in `encoding`, unless it is KIND_UNKNOWN. */
unsigned shape_read(struct encoding *encoding, const uint8_t *code, size_t size);

static inline struct arch_instruction shape_describe(const uint8_t *code, uint64_t address,
						     unsigned shape)
{
	unsigned size = SHAPE_SIZE(shape), width = shape_kinds[SHAPE_KIND(shape)].width;
	struct arch_instruction instruction = { address, 0, shape_kinds[SHAPE_KIND(shape)].flow,
						size };
	size_t field = size - width;
	int32_t number;

	if (width == 1) {
		instruction.target = address + size + (uint64_t)(int64_t)(int8_t)code[field];
	} else if (width == 4) {
		memcpy(&number, code + field, sizeof(number));
		instruction.target = instruction.flow == ARCH_CONSTANT
					     ? (uint32_t)number
					     : address + size + (uint64_t)(int64_t)number;
	} else if (width == 8) {
		memcpy(&instruction.target, code + field, sizeof(instruction.target));
	}
	return instruction;
}
