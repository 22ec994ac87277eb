/* From a native frame's registers to its caller's, by the rules from binary_unwind_rules(). */
#pragma once

#include <elfutils/libdw.h>

#include "arch/inspect.h"

struct registers {
	uint64_t values[ARCH_REGISTERS];
	uint32_t known; /* a bit for each */
};

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
	return number < ARCH_REGISTERS && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1u << number;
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
