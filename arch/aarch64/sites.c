#include "arch/sites.h"

#include <stddef.h>

#define ARGUMENTS 8
#define REGISTERS 32
#define FIRST_KEPT 19
#define FP 29
#define SP_OR_ZERO 31
#define NONE ARGUMENTS

#define PROLOGUE_REACH 1024

/* Where a prologue has put the arguments so far. */
struct copies {
	uint8_t argument_in[REGISTERS]; /* or NONE */
	struct {
		const uint8_t *place; /* on the stack, or NULL */
		unsigned size;
	} stored[ARGUMENTS];
	uintptr_t sp, fp; /* at the prologue's end, since it stores arguments after setting them */
};

static unsigned field(uint32_t code, unsigned shift, unsigned bits)
{
	return (code >> shift) % (1u << bits);
}

static intptr_t signed_field(uint32_t code, unsigned shift, unsigned bits)
{
	return (int32_t)(code << (32 - shift - bits)) >> (32 - bits);
}

static void store(struct copies *copies, unsigned source, unsigned base, intptr_t offset,
		  unsigned size)
{
	unsigned argument = copies->argument_in[source];

	if (argument == NONE || (base != FP && base != SP_OR_ZERO))
		return;
	copies->stored[argument].place =
		(const uint8_t *)(base == FP ? copies->fp : copies->sp) + offset;
	copies->stored[argument].size = size;
}

static void follow_access(struct copies *copies, uint32_t code)
{
	unsigned first = field(code, 0, 5), base = field(code, 5, 5), second = field(code, 10, 5);
	unsigned size = 1u << field(code, 30, 2), pair_size = code >> 31 ? 8 : 4;
	bool is_pair = (code & 0x38000000) == 0x28000000, is_vector = code & 1u << 26;

	if ((code & 0x3fc00000) == 0x39000000) { /* str */
		store(copies, first, base, field(code, 10, 12) * (intptr_t)size, size);
	} else if ((code & 0x3fe00c00) == 0x38000000) { /* stur */
		store(copies, first, base, signed_field(code, 12, 9), size);
	} else if ((code & 0x7fc00000) == 0x29000000) { /* stp */
		intptr_t offset = signed_field(code, 15, 7) * pair_size;

		store(copies, first, base, offset, pair_size);
		store(copies, second, base, offset + pair_size, pair_size);
	} else if (!is_vector && is_pair && (code & 1u << 22)) {
		copies->argument_in[first] = copies->argument_in[second] = NONE;
	} else if (!is_vector && !is_pair && field(code, 22, 2)) {
		copies->argument_in[first] = NONE;
	}
}

/* The register that an instruction copies, whole or as a narrower type; else SP_OR_ZERO. */
static unsigned source_of(uint32_t code)
{
	unsigned last_bit = field(code, 10, 6);
	bool keeps_low_bits = last_bit == 7 || last_bit == 15 || last_bit == 31;

	if ((code & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
		return field(code, 16, 5);
	if (keeps_low_bits && ((code & 0x3fbf0000) == 0x13000000 || /* sxtb, uxtb and so on */
			       (code & 0x7fbf0000) == 0x12000000))  /* and */
		return field(code, 5, 5);
	return SP_OR_ZERO;
}

static void follow(struct copies *copies, uint32_t code)
{
	bool computes = (code & 0x1c000000) == 0x10000000 || (code & 0x0e000000) == 0x0a000000;

	if ((code & 0x0a000000) == 0x08000000)
		follow_access(copies, code);
	else if (computes && field(code, 0, 5) != SP_OR_ZERO)
		copies->argument_in[field(code, 0, 5)] = copies->argument_in[source_of(code)];
}

/* False if the argument is nowhere. */
static bool fetch(const struct copies *copies, const uintptr_t *saved, unsigned argument,
		  uintptr_t *value)
{
	for (unsigned number = 0; number < FP; number++) {
		if (copies->argument_in[number] == argument &&
		    (number < ARGUMENTS || number >= FIRST_KEPT)) {
			*value = saved[number < ARGUMENTS ? number
							  : number - FIRST_KEPT + ARCH_SAVED_X19];
			return true;
		}
	}
	*value = 0;
	for (unsigned i = copies->stored[argument].size; i--;)
		*value = *value << 8 | copies->stored[argument].place[i];
	return copies->stored[argument].place;
}

void arch_site_recover_arguments(uintptr_t *slot, uintptr_t pc, unsigned count, uintptr_t sp)
{
	uintptr_t *saved = slot - ARCH_SAVED_SLOT, values[ARGUMENTS];
	struct copies copies = { .sp = sp, .fp = saved[ARCH_SAVED_FP] };

	for (unsigned number = 0; number < REGISTERS; number++)
		copies.argument_in[number] = count && number < ARGUMENTS ? (uint8_t)number : NONE;
	for (const uint32_t *code = (const uint32_t *)pc - count; code < (const uint32_t *)pc;
	     code++)
		follow(&copies, *code);
	for (unsigned i = 0; i < ARGUMENTS; i++)
		if (!fetch(&copies, saved, i, &values[i]))
			saved[ARCH_SAVED_LOST] |= 1u << i;
	for (unsigned i = 0; i < ARGUMENTS; i++)
		saved[i] = values[i];
}

static bool is_call(uint32_t code)
{
	return (code & 0xfc000000) == 0x94000000 || (code & 0xfffffc1f) == 0xd63f0000;
}

/* Where a call leads, or 0 if it is through a register, as with -fno-plt. */
static uintptr_t call_target(const uint32_t *call)
{
	return *call >> 26 == 0x25 ? (uintptr_t)(call + signed_field(*call, 0, 26)) : 0;
}

bool arch_site_opens_function(uintptr_t pc, uintptr_t function, uintptr_t code_start)
{
	const uint32_t *call = (const uint32_t *)pc - 1;

	if (function < code_start || pc <= function || pc - function > PROLOGUE_REACH)
		return false;
	for (const uint32_t *code = (const uint32_t *)function; code < call; code++)
		if (is_call(*code) && call_target(code) == call_target(call))
			return false;
	return is_call(*call);
}
