/*
 * The parts of one x86-64 instruction. This knows where each part lies and which opcodes exist,
 * but not what they do.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ENCODING_MAX_SIZE 15

/* Reading is quicker with this many bytes, which outlast any run of prefixes and what follows. */
#define ENCODING_WINDOW 32

/* A ModRM byte is a mode, a register or an operation, and a register or a base. */
#define MODRM_MODE(modrm) ((modrm) >> 6)
#define MODRM_OPERATION(modrm) ((modrm) >> 3 & 7)
#define MODRM_BASE(modrm) ((modrm) % 8)
#define MODE_REGISTER 3
#define BASE_STACK 4 /* in memory, it says that a SIB byte follows, with the real base */

#define REX_B 1 /* extends the base */
#define REX_W 8 /* 64-bit operands */

enum encoding_map {
	MAP_ONE_BYTE,
	MAP_0F,
	MAP_OTHER, /* the three-byte opcodes, and all of VEX, EVEX and XOP */
};

enum encoding_prefix {
	PREFIX_OPERAND_SIZE = 1,
	PREFIX_ADDRESS_SIZE = 2,
	PREFIX_REPEAT = 4,
	PREFIX_REPEAT_UNEQUAL = 8,
	PREFIX_LOCK = 16,
	PREFIX_SEGMENT = 32,
};

struct encoding {
	uint8_t size;
	uint8_t prefixes;
	uint8_t rex; /* or 0 */
	uint8_t map;
	uint8_t opcode;
	uint8_t modrm;
	uint8_t modrm_at;	/* its offset, or 0 if there is none */
	uint8_t immediate_size; /* that many of the last bytes are a number or a jump's distance */
	uint8_t head_size;	/* the bytes up to the opcode and the ModRM byte, with these */
};

/* False if the `size` bytes at `code` do not begin with a whole instruction. */
bool encoding_read(struct encoding *encoding, const uint8_t *code, size_t size);

/* Whether an operand is at a 32-bit distance from the instruction's end. It follows the ModRM. */
static inline bool encoding_is_relative(const struct encoding *encoding)
{
	return encoding->modrm_at && (encoding->modrm & 0xc7) == 5;
}
