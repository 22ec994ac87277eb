/* What compilers put around their calls to the profiling hooks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The registers in which a function that realigns its stack may keep its caller's stack pointer. */
struct arch_site_registers {
	const uintptr_t *saved; /* as the hook has pushed them, with r10 second */
	uintptr_t r13;
};

/*
 * Whether the function that called mcount or __fentry__, to return to `pc`, may keep its return
 * address somewhere other than the usual slot. `code_start` is the lowest readable address.
 */
bool arch_site_is_unusual(uintptr_t pc, uintptr_t code_start);

/* Where such a function's return address really is. */
uintptr_t *arch_site_return_slot(uintptr_t pc, uintptr_t *usual,
				 struct arch_site_registers registers);

/*
 * Whether the call of __cyg_profile_func_enter that returns to `pc` is the one that opens
 * `function` itself, rather than a copy of it inlined elsewhere.
 */
bool arch_site_opens_function(uintptr_t pc, uintptr_t function, uintptr_t code_start);
