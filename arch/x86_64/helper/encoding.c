#include "arch/helper/encoding.h"

#include <string.h>

/*
 * The tables have a character for each opcode, which says what follows it:
 *
 *     .  nothing                      m  a ModRM byte and the rest of its operand
 *     b  1 byte                       B  the same, and 1 byte
 *     w  2 bytes                      W  the same, and 2 bytes
 *     e  3 bytes                      D  the same, and 4 bytes
 *     z  2 or 4, by the operand size  Z  the same, and 2 or 4
 *     v  2, 4 or 8, likewise          r  a ModRM byte that can only name registers
 *     a  4 or 8, by the address size  j  a jump's distance of 4 bytes
 *
 * A space is no opcode, or is a prefix or an escape, and so is dealt with before the table is read.
 */
/* clang-format off */
static const char one_byte_forms[] =
	/* 0 */ "mmmmbz  mmmmbz  "
	/* 1 */ "mmmmbz  mmmmbz  "
	/* 2 */ "mmmmbz  mmmmbz  "
	/* 3 */ "mmmmbz  mmmmbz  "
	/* 4 */ "                "
	/* 5 */ "................"
	/* 6 */ "   m    zZbB...."
	/* 7 */ "bbbbbbbbbbbbbbbb"
	/* 8 */ "BZ Bmmmmmmmmmmmm"
	/* 9 */ ".......... ....."
	/* a */ "aaaa....bz......"
	/* b */ "bbbbbbbbvvvvvvvv"
	/* c */ "BBw.  BZe.w..b ."
	/* d */ "mmmm   .mmmmmmmm"
	/* e */ "bbbbbbbbjj b...."
	/* f */ " .  ..BZ......mm";

static const char forms_after_0f[] =
	/* 0 */ "mmmm ..... . m.B"
	/* 1 */ "mmmmmmmmmmmmmmmm"
	/* 2 */ "rrrr    mmmmmmmm"
	/* 3 */ "...... .        "
	/* 4 */ "mmmmmmmmmmmmmmmm"
	/* 5 */ "mmmmmmmmmmmmmmmm"
	/* 6 */ "mmmmmmmmmmmmmmmm"
	/* 7 */ "BBBBmmm.mm  mmmm"
	/* 8 */ "jjjjjjjjjjjjjjjj"
	/* 9 */ "mmmmmmmmmmmmmmmm"
	/* a */ "...mBmrr...mBmmm"
	/* b */ "mmmmmmmmmmBmmmmm"
	/* c */ "mmBmBBBm........"
	/* d */ "mmmmmmmmmmmmmmmm"
	/* e */ "mmmmmmmmmmmmmmmm"
	/* f */ "mmmmmmmmmmmmmmm ";

static const char forms_after_0f38[] =
	/* 0 */ "mmmmmmmmmmmm    "
	/* 1 */ "m   mm m    mmm "
	/* 2 */ "mmmmmm  mmmm    "
	/* 3 */ "mmmmmm mmmmmmmmm"
	/* 4 */ "mm              "
	/* 5 */ "                "
	/* 6 */ "                "
	/* 7 */ "                "
	/* 8 */ "mmm             "
	/* 9 */ "                "
	/* a */ "                "
	/* b */ "                "
	/* c */ "        mmmmmm m"
	/* d */ "        m  mmmmm"
	/* e */ "                "
	/* f */ "mm   mm mmmmm   ";

static const char forms_after_0f3a[] =
	/* 0 */ "        BBBBBBBB"
	/* 1 */ "    BBBB        "
	/* 2 */ "BBB             "
	/* 3 */ "                "
	/* 4 */ "BBB B           "
	/* 5 */ "                "
	/* 6 */ "BBBB            "
	/* 7 */ "                "
	/* 8 */ "                "
	/* 9 */ "                "
	/* a */ "                "
	/* b */ "                "
	/* c */ "            B BB"
	/* d */ "               B"
	/* e */ "                "
	/* f */ "                ";

/* The first map of VEX and EVEX. Their others still grow, and each has a single form. */
static const char first_vector_forms[] =
	/* 0 */ "                "
	/* 1 */ "mmmmmmmm        "
	/* 2 */ "        mmmmmmmm"
	/* 3 */ "                "
	/* 4 */ " mm mmmm  mm    "
	/* 5 */ "mmmmmmmmmmmmmmmm"
	/* 6 */ "mmmmmmmmmmmmmmmm"
	/* 7 */ "BBBBmmm.mmmmmmmm"
	/* 8 */ "                "
	/* 9 */ "mmmm    mm      "
	/* a */ "              m "
	/* b */ "                "
	/* c */ "  B BBB         "
	/* d */ "mmmmmmmmmmmmmmmm"
	/* e */ "mmmmmmmmmmmmmmmm"
	/* f */ "mmmmmmmmmmmmmmm ";
/* clang-format on */

static const uint8_t prefix_of[256] = {
	[0x26] = PREFIX_SEGMENT,	[0x2e] = PREFIX_SEGMENT,      [0x36] = PREFIX_SEGMENT,
	[0x3e] = PREFIX_SEGMENT,	[0x64] = PREFIX_SEGMENT,      [0x65] = PREFIX_SEGMENT,
	[0x66] = PREFIX_OPERAND_SIZE,	[0x67] = PREFIX_ADDRESS_SIZE, [0xf0] = PREFIX_LOCK,
	[0xf2] = PREFIX_REPEAT_UNEQUAL, [0xf3] = PREFIX_REPEAT,
};

/* A bit for each ModRM byte from `first` to `last`, all of which name a register. */
#define REGISTERS(first, last) (UINT64_MAX >> (0xff - (last)) & UINT64_MAX << ((first)-0xc0))

/*
 * The one-byte opcodes for which some ModRM bytes mean nothing: a bit for each such operation on
 * memory, and for each such byte that names a register. They help to tell data from code.
 */
static const struct {
	uint8_t memory;
	uint64_t registers;
} holes[256] = {
	[0x8c] = { 0xc0, REGISTERS(0xf0, 0xff) },
	[0x8d] = { 0x00, REGISTERS(0xc0, 0xff) },
	[0x8e] = { 0xc0, REGISTERS(0xf0, 0xff) },
	[0x8f] = { 0xfe, REGISTERS(0xc8, 0xff) },
	[0xc6] = { 0xfe, REGISTERS(0xc8, 0xf7) | REGISTERS(0xf9, 0xff) },
	[0xc7] = { 0xfe, REGISTERS(0xc8, 0xf7) | REGISTERS(0xf9, 0xff) },
	[0xd9] = { 0x02, REGISTERS(0xd1, 0xdf) | REGISTERS(0xe2, 0xe3) | REGISTERS(0xe6, 0xe7) |
				 REGISTERS(0xef, 0xef) },
	[0xda] = { 0x00, REGISTERS(0xe0, 0xe8) | REGISTERS(0xea, 0xff) },
	[0xdb] = { 0x50, REGISTERS(0xe5, 0xe7) | REGISTERS(0xf8, 0xff) },
	[0xdc] = { 0x00, REGISTERS(0xd0, 0xdf) },
	[0xdd] = { 0x20, REGISTERS(0xc8, 0xcf) | REGISTERS(0xf0, 0xff) },
	[0xde] = { 0x00, REGISTERS(0xd0, 0xd8) | REGISTERS(0xda, 0xdf) },
	[0xdf] = { 0x00, REGISTERS(0xc8, 0xdf) | REGISTERS(0xe1, 0xe7) | REGISTERS(0xf8, 0xff) },
	[0xfe] = { 0xfc, REGISTERS(0xd0, 0xff) },
	[0xff] = { 0x80, REGISTERS(0xd8, 0xdf) | REGISTERS(0xe8, 0xef) | REGISTERS(0xf8, 0xff) },
};

/* For `escape` 0xc4 and 0xc5 (VEX), 0x62 (EVEX) and 0x8f (XOP). */
static char vector_form(uint8_t escape, unsigned map, uint8_t opcode)
{
	if (escape == 0x8f)
		return (char)(map == 8 ? 'B' : map == 9 ? 'm' : map == 10 ? 'D' : ' ');
	if (map == 1)
		return first_vector_forms[opcode];
	if (map == 3)
		return 'B';
	return map == 2 || (escape == 0x62 && (map == 5 || map == 6)) ? 'm' : ' ';
}

static char read_vector_opcode(struct encoding *encoding, const uint8_t *code)
{
	uint8_t escape = code[0], size = escape == 0xc5 ? 3 : escape == 0x62 ? 5 : 4;
	unsigned map = escape == 0xc5 ? 1 : code[1] & (escape == 0x62 ? 0x0f : 0x1f);

	encoding->map = MAP_OTHER;
	encoding->opcode = code[size - 1];
	encoding->size += size;

	/* The escape holds what these prefixes would say. */
	if (encoding->rex || (encoding->prefixes & ~(PREFIX_SEGMENT | PREFIX_ADDRESS_SIZE)))
		return ' ';
	return vector_form(escape, map, encoding->opcode);
}

static char read_escaped_opcode(struct encoding *encoding, const uint8_t *code)
{
	bool is_long = code[1] == 0x38 || code[1] == 0x3a;

	encoding->map = is_long ? MAP_OTHER : MAP_0F;
	encoding->opcode = code[1 + is_long];
	encoding->size += 2 + is_long;
	if (is_long)
		return (code[1] == 0x38 ? forms_after_0f38 : forms_after_0f3a)[encoding->opcode];

	/* AMD's extrq and insertq. */
	if (code[1] == 0x78 && (encoding->prefixes & (PREFIX_OPERAND_SIZE | PREFIX_REPEAT_UNEQUAL)))
		return 'W';
	return forms_after_0f[code[1]];
}

/* Reads the opcode at `code`, after the prefixes, and returns its form. */
static char read_opcode(struct encoding *encoding, const uint8_t *code)
{
	uint8_t opcode = code[0], modrm = code[1];

	if (opcode == 0x0f)
		return read_escaped_opcode(encoding, code);
	if (opcode == 0xc4 || opcode == 0xc5 || opcode == 0x62 ||
	    (opcode == 0x8f && (code[1] & 0x1f) >= 8))
		return read_vector_opcode(encoding, code);
	encoding->opcode = opcode;
	encoding->size++;
	if (MODRM_MODE(modrm) == MODE_REGISTER ? holes[opcode].registers >> (modrm & 0x3f) & 1
					       : holes[opcode].memory >> MODRM_OPERATION(modrm) & 1)
		return ' ';

	/* Of this group, only `test` has a number. */
	if ((opcode == 0xf6 || opcode == 0xf7) && MODRM_OPERATION(modrm) > 1)
		return 'm';
	return one_byte_forms[opcode];
}

/* The size of the SIB byte and the displacement that follow a ModRM byte. */
static uint8_t address_size(const uint8_t *modrm)
{
	unsigned mode = MODRM_MODE(*modrm);
	bool has_sib = MODRM_BASE(*modrm) == BASE_STACK;

	if (mode == MODE_REGISTER)
		return 0;
	if (mode == 0)
		return has_sib + (MODRM_BASE(modrm[has_sib]) == 5 ? 4 : 0);
	return has_sib + (mode == 1 ? 1 : 4);
}

/* -1 if there is no such instruction. */
static int immediate_size(const struct encoding *encoding, char form)
{
	bool is_wide = encoding->rex & REX_W;
	bool is_narrow = !is_wide && (encoding->prefixes & PREFIX_OPERAND_SIZE);

	switch (form) {
	case '.':
	case 'm':
	case 'r':
		return 0;
	case 'b':
	case 'B':
		return 1;
	case 'w':
	case 'W':
		return 2;
	case 'e':
		return 3;
	case 'D':
		return 4;
	case 'z':
	case 'Z':
		return is_narrow ? 2 : 4;
	case 'v':
		return is_wide ? 8 : is_narrow ? 2 : 4;
	case 'a':
		return encoding->prefixes & PREFIX_ADDRESS_SIZE ? 4 : 8;
	case 'j':
		return is_narrow ? -1 : 4; /* Intel's and AMD's CPUs disagree on that one */
	default:
		return -1;
	}
}

/* `code` has ENCODING_WINDOW bytes. */
static bool read_parts(struct encoding *encoding, const uint8_t *code)
{
	while (encoding->size < ENCODING_MAX_SIZE && prefix_of[code[encoding->size]])
		encoding->prefixes |= prefix_of[code[encoding->size++]];

	/*
	 * A CPU ignores a REX that another prefix follows. No assembler writes one, so it is data.
	 */
	if ((code[encoding->size] & 0xf0) == 0x40)
		encoding->rex = code[encoding->size++];

	char form = read_opcode(encoding, code + encoding->size);
	int immediate = immediate_size(encoding, form);
	bool has_memory = false;

	if (immediate < 0)
		return false;
	if (form == 'm' || form == 'r' || (form >= 'A' && form <= 'Z')) {
		encoding->modrm_at = encoding->size++;
		encoding->modrm = code[encoding->modrm_at] | (form == 'r' ? MODE_REGISTER << 6 : 0);
		has_memory = MODRM_MODE(encoding->modrm) != MODE_REGISTER;
	}
	encoding->head_size = encoding->size;
	encoding->immediate_size = (uint8_t)immediate;
	encoding->size += (has_memory ? address_size(code + encoding->modrm_at) : 0) + immediate;
	return has_memory || !(encoding->prefixes & PREFIX_LOCK);
}

bool encoding_read(struct encoding *encoding, const uint8_t *code, size_t size)
{
	uint8_t padded[ENCODING_WINDOW];

	*encoding = (struct encoding){ 0 };
	if (size && size < ENCODING_WINDOW)
		code = memcpy(memset(padded, 0, sizeof(padded)), code, size);
	return size && read_parts(encoding, code) && encoding->size <= size &&
	       encoding->size <= ENCODING_MAX_SIZE;
}
