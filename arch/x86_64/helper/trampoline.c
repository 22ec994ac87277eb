#include "arch/common/trampoline.h"

#include <string.h>

#include "arch/helper/shape.h"

/* The bits of the ModRM byte in which an indirect call and an indirect jump differ. */
#define CALL_TO_JUMP 0x30

struct builder {
	struct arch_trampoline *trampoline;
	uint32_t offset;
};

static uint8_t *put(struct builder *builder, const void *bytes, size_t size)
{
	uint8_t *at = builder->trampoline->code + builder->trampoline->size;

	builder->trampoline->size += size;
	return memcpy(at, bytes, size);
}

/* Aims a displacement, in the instruction that was put last, at an address in the binary. */
static void aim(struct builder *builder, uint8_t *field, uint64_t target)
{
	struct arch_trampoline *trampoline = builder->trampoline;
	uint32_t displacement = (uint32_t)(target - builder->offset - trampoline->size);

	memcpy(field, &displacement, sizeof(displacement));
	trampoline->fixups[trampoline->fixup_count++] =
		builder->offset + (uint32_t)(field - trampoline->code);
}

static void put_aimed(struct builder *builder, const void *opcode, size_t size, uint64_t target)
{
	put(builder, opcode, size);
	aim(builder, put(builder, "\0\0\0", 4), target);
}

/* A call becomes a push and a jump, so as to return to code that unwinders know. */
static void put_return_address(struct builder *builder, uint64_t address)
{
	put(builder, "\x50\x50", 2);			/* push %rax, twice */
	put_aimed(builder, "\x48\x8d\x05", 3, address); /* lea address(%rip), %rax */
	put(builder, "\x48\x89\x44\x24\x08\x58", 6);	/* mov %rax, 8(%rsp); pop %rax */
}

/* An instruction that is to be moved. */
struct original {
	const uint8_t *code;
	struct encoding encoding;
	struct arch_instruction instruction;
};

static bool put_branch(struct builder *builder, const struct original *original)
{
	uint8_t opcode = original->encoding.opcode;
	bool has_long_form = original->encoding.map == MAP_0F || (opcode & 0xf0) == 0x70;

	if (has_long_form)
		put_aimed(builder, (uint8_t[]){ 0x0f, 0x80 | (opcode & 0x0f) }, 2,
			  original->instruction.target);
	return has_long_form;
}

/* Whether the ModRM operand is the stack pointer, or lies at an address that is based on it. */
static bool uses_stack(const struct original *original)
{
	const struct encoding *encoding = &original->encoding;

	return MODRM_BASE(encoding->modrm) == BASE_STACK && !(encoding->rex & REX_B) &&
	       (MODRM_MODE(encoding->modrm) == MODE_REGISTER ||
		MODRM_BASE(original->code[encoding->modrm_at + 1]) == BASE_STACK);
}

static bool put_copy(struct builder *builder, const struct original *original, bool call_as_jump)
{
	const struct encoding *encoding = &original->encoding;
	uint8_t *modrm = put(builder, original->code, encoding->size) + encoding->modrm_at;
	int32_t distance;

	if (call_as_jump) {
		if (uses_stack(original))
			return false;
		*modrm ^= CALL_TO_JUMP;
	}
	if (!encoding_is_relative(encoding))
		return true;
	memcpy(&distance, modrm + 1, sizeof(distance));
	aim(builder, modrm + 1,
	    original->instruction.address + encoding->size + (uint64_t)(int64_t)distance);
	return !(encoding->prefixes & PREFIX_ADDRESS_SIZE);
}

static bool put_moved(struct builder *builder, const struct original *original, bool is_last)
{
	const struct encoding *encoding = &original->encoding;
	const struct arch_instruction *instruction = &original->instruction;
	enum arch_flow flow = instruction->flow;
	bool is_call = flow == ARCH_CALL || flow == ARCH_CALL_INDIRECT;
	bool is_system_call = encoding->map == MAP_0F && encoding->opcode == 0x05;
	bool is_no_op = flow == ARCH_PADDING && encoding->opcode != 0xcc;

	/* Neither a return nor a restarted system call may land inside the jump. */
	if ((is_call && !is_last) || is_system_call)
		return false;
	if (is_call)
		put_return_address(builder, instruction->address + instruction->size);

	if (flow == ARCH_BRANCH)
		return put_branch(builder, original);
	if (flow == ARCH_CALL || flow == ARCH_JUMP)
		put_aimed(builder, "\xe9", 1, instruction->target);
	else if (!is_no_op)
		return put_copy(builder, original, is_call);
	return true;
}

/* Moves all of the instructions, and jumps back to the next. */
static bool put_displaced(struct builder *builder, const uint8_t *code, size_t length,
			  uint64_t address)
{
	for (size_t at = 0; at < length;) {
		struct original original = { .code = code + at };
		unsigned shape = shape_read(&original.encoding, code + at, length - at);

		if (SHAPE_KIND(shape) == KIND_UNKNOWN)
			return false;
		original.instruction = shape_describe(code + at, address + at, shape);
		at += original.encoding.size;
		if (!put_moved(builder, &original, at == length))
			return false;
	}
	put_aimed(builder, "\xe9", 1, address + length);
	return true;
}

/* The function's address, as a displacement, lies just before the call, for the hook to find. */
bool arch_make_trampoline(const uint8_t *code, size_t length, uint64_t address, uint32_t offset,
			  struct arch_trampoline *trampoline)
{
	struct builder builder = { trampoline, offset };

	*trampoline = (struct arch_trampoline){ 0 };
	put_aimed(&builder, "", 0, address);
	trampoline->entry = trampoline->size;
	put(&builder, ARCH_HOOK_CODE, sizeof(ARCH_HOOK_CODE) - 1);
	put(&builder, &(uint32_t){ -(offset + (uint32_t)trampoline->size + 4) }, 4);
	return put_displaced(&builder, code, length, address);
}
