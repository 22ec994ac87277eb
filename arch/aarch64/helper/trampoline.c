#include "arch/common/trampoline.h"

#include <capstone/capstone.h>
#include <pthread.h>
#include <string.h>

#include "arch/helper/form.h"

struct builder {
	struct arch_trampoline *trampoline;
	uint32_t offset;
	unsigned scratch; /* a register that the moved instruction does not use */
};

static uint32_t here(const struct builder *builder)
{
	return builder->offset + (uint32_t)builder->trampoline->size;
}

static void put(struct builder *builder, uint32_t word)
{
	struct arch_trampoline *trampoline = builder->trampoline;

	memcpy(trampoline->code + trampoline->size, &word, sizeof(word));
	trampoline->size += sizeof(word);
}

static void put_fixed(struct builder *builder, uint32_t word, unsigned kind)
{
	struct arch_trampoline *trampoline = builder->trampoline;

	trampoline->fixups[trampoline->fixup_count++] = here(builder) + kind;
	put(builder, word);
}

static void put_address(struct builder *builder, unsigned rd, uint64_t target, unsigned kind)
{
	put_fixed(builder, a64_adrp(rd, here(builder), target), kind);
	put(builder, a64_add_low(rd, target));
}

static void put_jump(struct builder *builder, uint64_t target)
{
	put_address(builder, builder->scratch, target, ARCH_FIXUP_JUMP);
	put(builder, A64_BR | builder->scratch << 5);
}

static void put_load(struct builder *builder, uint32_t word, uint64_t target)
{
	/* ldr w, ldr x, ldrsw and prfm, and then ldr s, d and q, from an address in a register. */
	static const uint32_t loads[2][4] = {
		{ 0xb9400000, A64_LDR, 0xb9800000, 0xf9800000 },
		{ 0xbd400000, 0xfd400000, 0x3dc00000 },
	};

	put_address(builder, builder->scratch, target, ARCH_FIXUP_PAGE);
	put(builder,
	    loads[a64_bits(word, 26, 1)][word >> 30] | builder->scratch << 5 | a64_rd(word));
}

/* If it is taken, it skips the jump that follows it. */
static void put_conditional(struct builder *builder, uint32_t word)
{
	uint32_t field = ((1u << form_distance_bits(word)) - 1) << 5;

	put(builder, (word & ~field) | (1 + ARCH_VENEER_SIZE / A64_SIZE) << 5);
}

/* A call becomes a jump with x30 set, so as to return to code that unwinders know. */
static bool put_moved(struct builder *builder, uint32_t word, uint64_t address)
{
	enum form form = form_of(word);
	uint64_t target = form_target(form, word, address), next = address + A64_SIZE;

	if (form == FORM_BL || form == FORM_BLR)
		put_address(builder, A64_LINK, next, ARCH_FIXUP_PAGE);
	switch (form) {
	case FORM_B:
	case FORM_BL:
		put_jump(builder, target);
		return true;
	case FORM_BLR:
		put(builder, A64_BR | a64_rn(word) << 5);
		return word == (A64_BLR | a64_rn(word) << 5) && a64_rn(word) != A64_LINK;
	case FORM_CONDITIONAL:
		put_conditional(builder, word);
		put_jump(builder, next);
		put_jump(builder, target);
		return true;
	case FORM_ADR:
		if (a64_rd(word) != A64_SP)
			put_address(builder, a64_rd(word), target, ARCH_FIXUP_PAGE);
		break;
	case FORM_ADRP:
		put_fixed(builder, a64_adrp(a64_rd(word), here(builder), target), ARCH_FIXUP_PAGE);
		break;
	case FORM_LITERAL:
		put_load(builder, word, target);
		break;
	default:
		if (word != A64_NOP)
			put(builder, word);
	}
	put_jump(builder, next);
	return true;
}

static bool is_register(unsigned name, unsigned number)
{
	return name == ARM64_REG_X0 + number || name == ARM64_REG_W0 + number;
}

static bool names_register(const cs_arm64 *detail, unsigned number)
{
	for (const cs_arm64_op *operand = detail->operands;
	     operand < detail->operands + detail->op_count; operand++)
		if (operand->type == ARM64_OP_REG && is_register(operand->reg, number))
			return true;
	return false;
}

/* Chooses the scratch register. False if Capstone does not know the instruction, or none is free.
 */
static bool examine(uint32_t word, unsigned *scratch)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static csh capstone;
	static cs_insn *decoded;
	const uint8_t *code = (const uint8_t *)&word;

	pthread_mutex_lock(&lock);
	if (!capstone && cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone) == CS_ERR_OK) {
		cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
		decoded = cs_malloc(capstone);
	}

	bool is_usable = decoded && cs_disasm_iter(capstone, &code, &(size_t){ sizeof(word) },
						   &(uint64_t){ 0 }, decoded);

	if (is_usable) {
		*scratch = names_register(&decoded->detail->arm64, A64_IP0) ? A64_IP1 : A64_IP0;
		is_usable = !names_register(&decoded->detail->arm64, *scratch);
	}
	pthread_mutex_unlock(&lock);
	return is_usable;
}

/* Older Capstones lack SVE, the atomics, and pacia and its kin. None depends on its own address. */
static bool is_newer_and_plain(uint32_t word)
{
	bool is_newer = (word & 0x1e000000) == 0x04000000 || (word & 0x3f200c00) == 0x38200000 ||
			(word & 0xffffc000) == 0xdac10000;

	return is_newer && a64_rd(word) != A64_IP0;
}

static bool must_stay(uint32_t word)
{
	static const struct {
		uint32_t mask, value;
	} fixed[] = {
		{ 0xffe0001f, 0xd4000001 }, /* svc, in which a thread may be cloned or unwound */
		{ 0xffffff3f, 0xd503241f }, /* bti, on which a jump may land */
		{ 0xffffffff, 0xd50324ff }, /* pacm, and */
		{ 0xffffdbff, 0xdac183fe }, /* paciasppc, which sign with their own address */
	};

	for (size_t i = 0; i < sizeof(fixed) / sizeof(fixed[0]); i++)
		if ((word & fixed[i].mask) == fixed[i].value)
			return true;
	return false;
}

/*
 * The distance to the function lies just before the way to the hook, for the hook to find. The hook
 * needs a plain return address, so a signature that a landing pad has made is taken off meanwhile.
 */
bool arch_make_trampoline(const uint8_t *code, size_t length, uint64_t address, uint32_t offset,
			  struct arch_trampoline *trampoline)
{
	struct builder builder = { trampoline, offset, A64_IP0 };
	uint32_t first = a64_read(code), moved = a64_read(code + length - A64_SIZE);

	*trampoline = (struct arch_trampoline){ .entry = a64_signs(first) ? 0 : A64_SIZE };
	if (must_stay(moved) || !(is_newer_and_plain(moved) || examine(moved, &builder.scratch)))
		return false;
	if (a64_signs(first)) {
		put(&builder, A64_AUTIASP | (first & A64_KEY_B));
		put(&builder, a64_branch(A64_B, 2 * sizeof(uint32_t)));
	}
	put_fixed(&builder, (uint32_t)address - (here(&builder) + A64_SIZE), ARCH_FIXUP_DISTANCE);
	put(&builder, a64_adrp(A64_IP0, here(&builder), 0));
	put(&builder, A64_LDR | A64_IP0 << 5 | A64_IP0);
	put(&builder, a64_read(ARCH_HOOK_CODE));
	put(&builder, a64_read(&ARCH_HOOK_CODE[A64_SIZE]));
	if (a64_signs(first))
		put(&builder, first);
	return put_moved(&builder, moved, address + length - A64_SIZE);
}
