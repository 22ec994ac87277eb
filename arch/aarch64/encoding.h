/* The A64 instructions that xtrace writes, or must tell from the others. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define A64_SIZE 4

/* Registers. A linker's veneer may change the first two, so no call carries anything in them. */
#define A64_IP0 16u
#define A64_IP1 17u
#define A64_FIRST_KEPT 19u
#define A64_FP 29u
#define A64_LINK 30u
#define A64_SP 31u /* or the zero register */

/* With all operands 0. */
#define A64_ADD 0x91000000u /* of 12 bits, to a whole register */
#define A64_ADR 0x10000000u
#define A64_ADRP 0x90000000u
#define A64_B 0x14000000u
#define A64_BL 0x94000000u
#define A64_BLR 0xd63f0000u
#define A64_BR 0xd61f0000u
#define A64_LDR 0xf9400000u /* of a whole register, at 12 bits of words from another */
#define A64_LDR_LITERAL 0x58000000u
#define A64_RET 0xd65f0000u

#define A64_NOP 0xd503201fu
#define A64_BTI_C 0xd503245fu
#define A64_PACIASP 0xd503233fu
#define A64_AUTIASP 0xd50323bfu
#define A64_KEY_B 0x40u /* makes those two pacibsp and autibsp */

/* adrp counts in these, whatever the size of a page is. */
#define A64_PAGE 4096u

static inline uint32_t a64_read(const void *code)
{
	uint32_t word;

	__builtin_memcpy(&word, code, sizeof(word));
	return word;
}

static inline uint32_t a64_bits(uint32_t word, unsigned first, unsigned count)
{
	return word >> first & ((1u << count) - 1);
}

/* The register that is written, loaded or stored, and the one that is read first. */
static inline unsigned a64_rd(uint32_t word)
{
	return a64_bits(word, 0, 5);
}

static inline unsigned a64_rn(uint32_t word)
{
	return a64_bits(word, 5, 5);
}

static inline uint64_t a64_extend(uint64_t number, unsigned count)
{
	return (uint64_t)((int64_t)(number << (64 - count)) >> (64 - count));
}

/* A distance in bytes, from a field that counts instructions. */
static inline uint64_t a64_distance(uint32_t word, unsigned first, unsigned count)
{
	return a64_extend(a64_bits(word, first, count), count) * A64_SIZE;
}

static inline bool a64_is_b(uint32_t word)
{
	return (word & 0xfc000000) == A64_B;
}

static inline bool a64_is_bl(uint32_t word)
{
	return (word & 0xfc000000) == A64_BL;
}

/* These three are for b and bl. */
static inline uint64_t a64_branch_target(uint32_t word, uint64_t address)
{
	return address + a64_distance(word, 0, 26);
}

static inline uint32_t a64_branch(uint32_t opcode, uint64_t distance)
{
	return opcode | a64_bits((uint32_t)distance, 2, 26);
}

static inline bool a64_branch_reaches(uint64_t distance)
{
	return a64_extend(distance, 28) == distance;
}

static inline bool a64_is_adrp(uint32_t word)
{
	return (word & 0x9f000000) == A64_ADRP;
}

/* What an adr or an adrp puts in its register. */
static inline uint64_t a64_address(uint32_t word, uint64_t address)
{
	uint64_t number = a64_extend(a64_bits(word, 5, 19) << 2 | a64_bits(word, 29, 2), 21);

	return a64_is_adrp(word) ? (address / A64_PAGE + number) * A64_PAGE : address + number;
}

static inline uint32_t a64_adrp(unsigned rd, uint64_t address, uint64_t target)
{
	uint32_t pages = (uint32_t)(target / A64_PAGE - address / A64_PAGE);

	return A64_ADRP | a64_bits(pages, 0, 2) << 29 | a64_bits(pages, 2, 19) << 5 | rd;
}

/* The add that follows such an adrp. */
static inline uint32_t a64_add_low(unsigned rd, uint64_t target)
{
	return A64_ADD | (uint32_t)(target % A64_PAGE) << 10 | rd << 5 | rd;
}

static inline bool a64_is_add(uint32_t word)
{
	return (word & 0xffc00000) == A64_ADD;
}

static inline bool a64_is_ldr(uint32_t word)
{
	return (word & 0xffc00000) == A64_LDR;
}

/* What one of those two adds to its source. */
static inline uint64_t a64_offset(uint32_t word)
{
	return a64_bits(word, 10, 12) * (a64_is_ldr(word) ? sizeof(uint64_t) : 1);
}

/* paciasp and pacibsp, which sign the return address. */
static inline bool a64_signs(uint32_t word)
{
	return (word & ~A64_KEY_B) == A64_PACIASP;
}

static inline bool a64_is_bti(uint32_t word)
{
	return (word & ~0xc0u) == (A64_BTI_C & ~0xc0u);
}

/*
 * Where in a function its patch goes. On a guarded page an indirect call must land on a bti or on
 * an instruction that signs, so such a landing pad stays in place.
 */
static inline unsigned a64_patch_offset(const void *entry)
{
	return a64_is_bti(a64_read(entry)) || a64_signs(a64_read(entry)) ? A64_SIZE : 0;
}
