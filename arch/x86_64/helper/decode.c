#include "arch/helper/decode.h"

#include <capstone/capstone.h>
#include <stdlib.h>
#include <string.h>

#include "utils/base/memory.h"

#define MODRM_OPERATION 0x38
#define MODRM_JUMP 0x20

#define MEMO_BITS 16

/* An instruction of up to 8 bytes that means the same wherever it is. */
struct memo {
	uint64_t bytes;
	struct arch_instruction instruction;
};

/* Details are slow to work out, and only moving an instruction needs them. */
struct arch_decoder {
	csh quick, detailed;
	cs_insn *instruction, *detailed_instruction;

	/* Most instructions are repeats, and capstone is slow. */
	uint8_t likely_sizes[1 << MEMO_BITS]; /* by the first three bytes */
	struct memo memos[1 << MEMO_BITS];
};

struct arch_decoder *arch_decoder_new(void)
{
	struct arch_decoder *decoder = memory_zeroed(1, sizeof(*decoder));

	cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->quick);
	cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->detailed);
	cs_option(decoder->detailed, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->instruction = memory_check(cs_malloc(decoder->quick));
	decoder->detailed_instruction = memory_check(cs_malloc(decoder->detailed));
	return decoder;
}

void arch_decoder_free(struct arch_decoder *decoder)
{
	cs_free(decoder->instruction, 1);
	cs_free(decoder->detailed_instruction, 1);
	cs_close(&decoder->quick);
	cs_close(&decoder->detailed);
	free(decoder);
}

static uint64_t displaced(uint64_t from, const uint8_t *field)
{
	int32_t displacement;

	memcpy(&displacement, field, sizeof(displacement));
	return from + (uint64_t)(int64_t)displacement;
}

/* The plain forms of calls and jumps, which rarely repeat. Anything else is ARCH_UNKNOWN. */
static struct arch_instruction decode_relative(const uint8_t *code, size_t size, uint64_t address)
{
	if (size >= 5 && (code[0] == 0xe8 || code[0] == 0xe9))
		return (struct arch_instruction){ code[0] == 0xe8 ? ARCH_CALL : ARCH_JUMP, 5,
						  displaced(address + 5, code + 1) };
	if (size >= 6 && code[0] == 0x0f && (code[1] & 0xf0) == 0x80)
		return (struct arch_instruction){ ARCH_BRANCH, 6,
						  displaced(address + 6, code + 2) };
	if (size >= 2 && (code[0] == 0xeb || (code[0] & 0xf0) == 0x70))
		return (struct arch_instruction){ code[0] == 0xeb ? ARCH_JUMP : ARCH_BRANCH, 2,
						  address + 2 +
							  (uint64_t)(int64_t)(int8_t)code[1] };
	return (struct arch_instruction){ ARCH_UNKNOWN, 1, 0 };
}

static bool is_branch(const cs_insn *instruction)
{
	const char *name = strrchr(instruction->mnemonic, ' ');

	name = name ? name + 1 : instruction->mnemonic;
	return name[0] == 'j' || strncmp(name, "loop", 4) == 0 || instruction->id == X86_INS_XBEGIN;
}

static struct arch_instruction classify(const cs_insn *instruction)
{
	struct arch_instruction result = { ARCH_PLAIN, instruction->size, 0 };
	bool is_call = instruction->id == X86_INS_CALL, is_jump = instruction->id == X86_INS_JMP;
	bool direct = instruction->op_str[0] >= '0' && instruction->op_str[0] <= '9';
	const char *comma = strstr(instruction->op_str, ", 0x");

	if ((is_call || is_jump || instruction->id == X86_INS_LEA) &&
	    strstr(instruction->op_str, "[rip"))
		result.target = displaced(instruction->address + instruction->size,
					  instruction->bytes + instruction->size - 4);
	if (direct && (is_call || is_branch(instruction))) {
		result.flow = is_call ? ARCH_CALL : is_jump ? ARCH_JUMP : ARCH_BRANCH;
		result.target = strtoull(instruction->op_str, NULL, 0);
	} else if (is_call || is_jump) {
		result.flow = is_call ? ARCH_CALL_INDIRECT : ARCH_JUMP_INDIRECT;
	} else if (result.target) {
		result.flow = ARCH_ADDRESS;
	} else if ((instruction->id == X86_INS_MOV || instruction->id == X86_INS_CMP) && comma) {
		result.flow = ARCH_CONSTANT;
		result.target = strtoull(comma + 2, NULL, 0);
	} else if (instruction->id == X86_INS_NOP || instruction->id == X86_INS_INT3) {
		result.flow = ARCH_PADDING;
	} else if (instruction->id == X86_INS_RET || instruction->id == X86_INS_HLT ||
		   instruction->id == X86_INS_UD2) {
		result.flow = ARCH_END;
	}
	return result;
}

static size_t memo_index(uint64_t bytes)
{
	return bytes * 0x9e3779b97f4a7c15u >> (64 - MEMO_BITS);
}

static uint64_t first_bytes(uint64_t word, size_t count)
{
	return count < sizeof(word) ? word & (((uint64_t)1 << 8 * count) - 1) : word;
}

struct arch_instruction arch_decode(struct arch_decoder *decoder, const uint8_t *code, size_t size,
				    uint64_t address)
{
	struct arch_instruction result = decode_relative(code, size, address);
	uint64_t word = 0;

	if (result.flow != ARCH_UNKNOWN)
		return result;
	if (size >= sizeof(word))
		memcpy(&word, code, sizeof(word));

	uint8_t *likely_size = &decoder->likely_sizes[memo_index(first_bytes(word, 3))];
	const struct memo *memo = &decoder->memos[memo_index(first_bytes(word, *likely_size))];

	if (size >= sizeof(word) && memo->instruction.size &&
	    memo->bytes == first_bytes(word, memo->instruction.size))
		return memo->instruction;
	if (!cs_disasm_iter(decoder->quick, &(const uint8_t *){ code }, &(size_t){ size },
			    &(uint64_t){ address }, decoder->instruction))
		return result;
	result = classify(decoder->instruction);
	if (size >= sizeof(word) && result.size <= sizeof(word) &&
	    (!result.target || result.flow == ARCH_CONSTANT) && result.flow != ARCH_CALL &&
	    result.flow != ARCH_JUMP && result.flow != ARCH_BRANCH) {
		*likely_size = (uint8_t)result.size;
		word = first_bytes(word, result.size);
		decoder->memos[memo_index(word)] = (struct memo){ word, result };
	}
	return result;
}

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

static bool put_branch(struct builder *builder, const cs_insn *instruction, uint64_t target)
{
	const uint8_t *opcode = instruction->detail->x86.opcode;
	bool is_short = (opcode[0] & 0xf0) == 0x70,
	     is_near = opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80;

	if (is_short || is_near)
		put_aimed(builder, (uint8_t[]){ 0x0f, 0x80 | (opcode[is_near] & 0x0f) }, 2, target);
	return is_short || is_near;
}

static bool put_copy(struct builder *builder, const cs_insn *instruction, bool call_as_jump)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	uint8_t *copy = put(builder, instruction->bytes, instruction->size);
	size_t modrm = x86->encoding.modrm_offset;

	if (call_as_jump) {
		if (!modrm || strstr(instruction->op_str, "rsp"))
			return false;
		copy[modrm] = (uint8_t)((copy[modrm] & ~MODRM_OPERATION) | MODRM_JUMP);
	}
	for (size_t i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];
		uint64_t end = instruction->address + instruction->size;

		if (operand->type != X86_OP_MEM ||
		    (operand->mem.base != X86_REG_RIP && operand->mem.base != X86_REG_EIP))
			continue;

		/* Trust the decoder only if its displacement follows the ModRM byte. */
		if (operand->mem.base == X86_REG_EIP || !modrm || modrm + 5 > instruction->size ||
		    (copy[modrm] & 0xc7) != 5 ||
		    displaced(0, copy + modrm + 1) != (uint64_t)operand->mem.disp)
			return false;
		aim(builder, copy + modrm + 1, end + (uint64_t)operand->mem.disp);
	}
	return true;
}

static bool put_moved(struct builder *builder, const cs_insn *instruction, bool is_last)
{
	struct arch_instruction kind = classify(instruction);
	bool is_call = kind.flow == ARCH_CALL || kind.flow == ARCH_CALL_INDIRECT;

	/* Neither a return nor a restarted system call may land inside the jump. */
	if ((is_call && !is_last) || instruction->id == X86_INS_SYSCALL)
		return false;
	if (is_call)
		put_return_address(builder, instruction->address + instruction->size);

	if (kind.flow == ARCH_BRANCH)
		return put_branch(builder, instruction, kind.target);
	if (kind.flow == ARCH_CALL || kind.flow == ARCH_JUMP)
		put_aimed(builder, "\xe9", 1, kind.target);
	else if (instruction->id != X86_INS_NOP)
		return put_copy(builder, instruction, is_call);
	return true;
}

/* The function's address, as a displacement, lies just before the call, for the hook to find. */
bool arch_make_trampoline(struct arch_decoder *decoder, const uint8_t *code, size_t length,
			  uint64_t address, uint32_t offset, struct arch_trampoline *trampoline)
{
	struct builder builder = { trampoline, offset };

	*trampoline = (struct arch_trampoline){ 0 };
	put_aimed(&builder, "", 0, address);
	trampoline->entry = trampoline->size;
	put(&builder, "\xff\x15", 2); /* call *area(%rip) */
	put(&builder, &(uint32_t){ -(offset + (uint32_t)trampoline->size + 4) }, 4);
	while (length)
		if (!cs_disasm_iter(decoder->detailed, &code, &length, &address,
				    decoder->detailed_instruction) ||
		    !put_moved(&builder, decoder->detailed_instruction, length == 0))
			return false;
	put_aimed(&builder, "\xe9", 1, address);
	return true;
}
