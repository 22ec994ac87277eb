#include "arch/helper/decode.h"

#include "arch/helper/shape.h"
#include "utils/macros.h"

static enum kind constant_kind(const struct encoding *encoding)
{
	/* A shorter number is no address. */
	return encoding->immediate_size == 8   ? KIND_LONG_CONSTANT
	       : encoding->immediate_size == 4 ? KIND_CONSTANT
					       : KIND_PLAIN;
}

static enum kind one_byte_kind(const struct encoding *encoding)
{
	unsigned operation = MODRM_OPERATION(encoding->modrm);
	bool is_relative =
		encoding_is_relative(encoding) && !(encoding->prefixes & PREFIX_ADDRESS_SIZE);

	switch (encoding->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* loop, jrcxz */
		return KIND_SHORT_BRANCH;
	case 0xe8:
		return KIND_CALL;
	case 0xe9:
		return KIND_JUMP;
	case 0xeb:
		return KIND_SHORT_JUMP;
	case 0xff:
		if (operation == 2)
			return is_relative ? KIND_CALL_BY_SLOT : KIND_CALL_COMPUTED;
		if (operation == 4)
			return is_relative ? KIND_JUMP_BY_SLOT : KIND_JUMP_COMPUTED;
		return KIND_PLAIN;
	case 0x8d: /* lea */
		return is_relative ? KIND_ADDRESS : KIND_PLAIN;
	case 0x3d:	    /* cmp */
	case 0xb8 ... 0xbf: /* mov */
		return constant_kind(encoding);
	case 0x81:
		return operation == 7 ? constant_kind(encoding) : KIND_PLAIN; /* cmp */
	case 0xc7:
		if (operation == 7) /* xbegin */
			return encoding->immediate_size == 4 ? KIND_BRANCH : KIND_UNKNOWN;
		return constant_kind(encoding);
	case 0x90: /* nop, or with a prefix xchg or pause */
		return encoding->rex || (encoding->prefixes & PREFIX_REPEAT) ? KIND_PLAIN
									     : KIND_PADDING;
	case 0xcc: /* int3 */
		return KIND_PADDING;
	case 0xc2:
	case 0xc3:
	case 0xf4: /* hlt */
		return KIND_END;
	default:
		return KIND_PLAIN;
	}
}

static enum kind kind_of(const struct encoding *encoding)
{
	if (encoding->map == MAP_ONE_BYTE)
		return one_byte_kind(encoding);
	if (encoding->map != MAP_0F)
		return KIND_PLAIN;
	if ((encoding->opcode & 0xf0) == 0x80)
		return KIND_BRANCH;
	if (encoding->opcode == 0x1f) /* a long nop */
		return KIND_PADDING;
	return encoding->opcode == 0x0b ? KIND_END : KIND_PLAIN; /* ud2 */
}

unsigned shape_read(struct encoding *encoding, const uint8_t *code, size_t size)
{
	return encoding_read(encoding, code, size) ? SHAPE(kind_of(encoding), encoding->size)
						   : SHAPE(KIND_UNKNOWN, 1);
}

struct arch_instruction arch_decode(const uint8_t *code, size_t size, uint64_t address)
{
	struct encoding encoding;

	return shape_describe(code, address, shape_read(&encoding, code, size));
}

/* An entry jumps through its slot, perhaps after a marker for indirect branches. */
uint64_t arch_linkage_slot(const uint8_t *code, size_t size, uint64_t address)
{
	for (size_t i = 0, at = 0; i < 2 && at < size; i++) {
		struct arch_instruction instruction =
			arch_decode(code + at, size - at, address + at);

		if (instruction.flow == ARCH_JUMP_INDIRECT)
			return instruction.target;
		at += instruction.size;
	}
	return 0;
}

size_t arch_patch_span(const uint8_t *code UNUSED, size_t size UNUSED)
{
	return ARCH_PATCH_SIZE;
}
