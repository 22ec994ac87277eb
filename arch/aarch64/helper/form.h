/* The kinds of instruction whose effect depends on where they are, or that lead elsewhere. */
#pragma once

#include "arch/encoding.h"
#include "arch/helper/decode.h"

enum form {
	FORM_OTHER,
	FORM_PADDING,
	FORM_ADR,
	FORM_ADRP,
	FORM_LITERAL, /* a load from near the instruction */
	FORM_B,
	FORM_BL,
	FORM_CONDITIONAL,
	FORM_BR,
	FORM_BLR,
	FORM_END,
};

enum form form_of(uint32_t word);

/* The width of the distance in a FORM_CONDITIONAL or a FORM_LITERAL. It begins at bit 5. */
unsigned form_distance_bits(uint32_t word);

/* The address that the instruction at `address` names, or 0. */
uint64_t form_target(enum form form, uint32_t word, uint64_t address);

struct arch_instruction form_describe(enum form form, uint32_t word, uint64_t address);
