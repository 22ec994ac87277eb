/* What compilers put around their calls to the profiling hooks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/saved.h"

struct arch_site_registers {
	const uintptr_t *saved; /* see saved.h */
};

/* The hook of -pg finds every function's return address by its unwind table. */
static inline bool arch_site_is_unusual(uintptr_t pc, uintptr_t code_start)
{
	(void)pc, (void)code_start;
	return false;
}

static inline uintptr_t *arch_site_return_slot(uintptr_t pc, uintptr_t *usual,
					       struct arch_site_registers registers)
{
	(void)pc, (void)registers;
	return usual;
}

/* Completes the words of that hook. `top` is the stack pointer of the function's caller. */
static inline struct arch_site_registers arch_site_begin(uintptr_t *slot, uintptr_t top,
							 uintptr_t return_address)
{
	uintptr_t *saved = slot - ARCH_SAVED_SLOT;

	saved[ARCH_SAVED_POSITION] = top - sizeof(*slot);
	*slot = return_address;
	return (struct arch_site_registers){ saved };
}

/*
 * The call of _mcount is an ordinary one, so the prologue has moved the arguments that it needs,
 * and gcc overwrites x0. This puts them back among the saved words, or marks them as lost. `count`
 * instructions lead from the function's start to `pc`; 0 means too many.
 */
void arch_site_recover_arguments(uintptr_t *slot, uintptr_t pc, unsigned count, uintptr_t sp);

/*
 * Whether the call of __cyg_profile_func_enter that returns to `pc` is the one that opens
 * `function` itself, rather than a copy of it inlined elsewhere.
 */
bool arch_site_opens_function(uintptr_t pc, uintptr_t function, uintptr_t code_start);
