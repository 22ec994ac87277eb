/* From a native frame's registers to its caller's, by the rules from binary_unwind_rules(). */
#pragma once

#include <elfutils/libdw.h>

#include "arch/inspect.h"

struct registers {
	uint64_t values[ARCH_REGISTERS];
	uint64_t known; /* a bit for each */
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define ALL_REGISTERS (REGISTER_BIT(ARCH_REGISTERS) - 1)

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
	return number < ARCH_REGISTERS && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= REGISTER_BIT(number);
}

/*
 * Goes on in a caller whose stack pointer is known to be at least this. With a link register, a
 * function may keep its return address anywhere in its frame, so the true one is left unknown.
 */
static inline void registers_return(struct registers *registers, uint64_t address, uint64_t least)
{
	registers_set(registers, ARCH_UNWIND_IP, address);
	registers_set(registers, ARCH_UNWIND_SP, least);
	if (ARCH_HAS_LINK_REGISTER)
		registers->known &=
			~(REGISTER_BIT(ARCH_UNWIND_SP) | REGISTER_BIT(ARCH_UNWIND_LINK));
}

/* The thread's memory, or a copy of its stack. */
struct unwind_memory {
	bool (*read_word)(void *context, uint64_t address, uint64_t *word);
	void *context;
};

enum step {
	STEP_TAKEN,
	STEP_OUTERMOST,
	STEP_NO_RULES,
	STEP_NO_BASE, /* the rules need a register that is not known */
	STEP_FAILED,
};

/*
 * With STEP_TAKEN, replaces the registers, and sets `*is_in_call` unless a signal interrupted the
 * caller. `rules` may be NULL.
 */
enum step unwind_step(Dwarf_Frame *rules, const struct unwind_memory *memory,
		      struct registers *registers, bool *is_in_call);

/*
 * The same for the code to which a signal handler returns, where that has no rules. `code` is
 * ARCH_SIGNAL_RETURN_SIZE bytes from the instruction pointer on. False if it is other code.
 */
bool unwind_past_signal(const uint8_t *code, const struct unwind_memory *memory,
			struct registers *registers, bool *is_in_call);
