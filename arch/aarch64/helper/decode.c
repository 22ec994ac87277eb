#include "arch/helper/decode.h"

#include "arch/helper/form.h"
#include "utils/macros.h"

static enum form branch_form(uint32_t word)
{
	static const struct {
		uint32_t mask, value;
		enum form form;
	} forms[] = {
		{ 0xfc000000, A64_BL, FORM_BL },
		{ 0xfc000000, A64_B, FORM_B },
		{ 0xff000000, 0x54000000, FORM_CONDITIONAL }, /* b.cond */
		{ 0x7c000000, 0x34000000, FORM_CONDITIONAL }, /* cbz, cbnz, tbz, tbnz */
		{ 0x7e000000, 0x74000000, FORM_CONDITIONAL }, /* cb.cond */
		{ 0xffffffff, A64_NOP, FORM_PADDING },
		{ 0xfee00000, 0xd6000000, FORM_BR }, /* with or without authentication */
		{ 0xfee00000, 0xd6200000, FORM_BLR },
		{ 0xfe000000, 0xd6000000, FORM_END }, /* ret, retaa, eret */
		{ 0xffc0001f, 0x5500001f, FORM_END }, /* retaasppc */
		{ 0xffe0001f, 0xd4200000, FORM_END }, /* brk */
		{ 0xffe0001f, 0xd4400000, FORM_END }, /* hlt */
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if ((word & forms[i].mask) == forms[i].value)
			return forms[i].form;
	return FORM_OTHER;
}

enum form form_of(uint32_t word)
{
	if ((word & 0x1c000000) == 0x14000000)
		return branch_form(word);
	if ((word & 0x1f000000) == A64_ADR)
		return a64_is_adrp(word) ? FORM_ADRP : FORM_ADR;
	if ((word & 0x3b000000) == 0x18000000)
		return FORM_LITERAL;

	/* udf, and the zeros with which linkers fill gaps. */
	return word >> 16 ? FORM_OTHER : word ? FORM_END : FORM_PADDING;
}

unsigned form_distance_bits(uint32_t word)
{
	uint32_t opcode = word & 0x7e000000;

	return opcode == 0x36000000 ? 14 : opcode == 0x74000000 ? 9 : 19; /* tbz, cb.cond */
}

uint64_t form_target(enum form form, uint32_t word, uint64_t address)
{
	switch (form) {
	case FORM_ADR:
	case FORM_ADRP:
		return a64_address(word, address);
	case FORM_B:
	case FORM_BL:
		return a64_branch_target(word, address);
	case FORM_LITERAL:
	case FORM_CONDITIONAL:
		return address + a64_distance(word, 5, form_distance_bits(word));
	default:
		return 0;
	}
}

struct arch_instruction form_describe(enum form form, uint32_t word, uint64_t address)
{
	static const enum arch_flow flows[] = {
		[FORM_PADDING] = ARCH_PADDING,
		[FORM_ADR] = ARCH_ADDRESS,
		[FORM_B] = ARCH_JUMP,
		[FORM_BL] = ARCH_CALL,
		[FORM_CONDITIONAL] = ARCH_BRANCH,
		[FORM_BR] = ARCH_JUMP_INDIRECT,
		[FORM_BLR] = ARCH_CALL_INDIRECT,
		[FORM_END] = ARCH_END,
	};

	return (struct arch_instruction){
		address, flows[form] == ARCH_PLAIN ? 0 : form_target(form, word, address),
		flows[form], A64_SIZE
	};
}

struct arch_instruction arch_decode(const uint8_t *code, size_t size, uint64_t address)
{
	if (size < A64_SIZE || address % A64_SIZE)
		return (struct arch_instruction){ address, 0, ARCH_UNKNOWN, 1 };
	return form_describe(form_of(a64_read(code)), a64_read(code), address);
}

/* An entry begins with an adrp and an ldr of its slot, perhaps after a landing pad. */
uint64_t arch_linkage_slot(const uint8_t *code, size_t size, uint64_t address)
{
	if (size / A64_SIZE < 3)
		return 0;

	unsigned at = a64_is_bti(a64_read(code)) ? A64_SIZE : 0;
	uint32_t page = a64_read(code + at), load = a64_read(code + at + A64_SIZE);

	return a64_is_adrp(page) && a64_is_ldr(load) && a64_rd(page) == A64_IP0 &&
			       a64_rn(load) == A64_IP0
		       ? a64_address(page, address + at) + a64_offset(load)
		       : 0;
}

size_t arch_patch_span(const uint8_t *code, size_t size)
{
	return (size < A64_SIZE ? 0 : a64_patch_offset(code)) + ARCH_PATCH_SIZE;
}
