/* Call instructions, and how one is aimed elsewhere while other threads may be running it. */
#pragma once

#include "arch/encoding.h"
#include "arch/runtime.h"

/* A detour replaces one bl with another, which the architecture allows under a running core. */
#define ARCH_CALL_SIZE 4
#define ARCH_DETOUR_STEP ((intptr_t)1 << 17)
#define ARCH_DETOUR_PLACES 2048u

/* Where the call that returns to `after` leads. 0 if it is indirect, or under a breakpoint. */
static inline uintptr_t arch_call_target(uintptr_t after)
{
	uintptr_t call = after - ARCH_CALL_SIZE;
	uint32_t word = a64_read((const void *)call);

	return a64_is_bl(word) ? a64_branch_target(word, call) : 0;
}

/* The places go down from the call, and then from far above, since a heap grows just above it. */
static inline uintptr_t arch_detour_place(uintptr_t after, uintptr_t callee __attribute__((unused)),
					  unsigned index)
{
	return a64_branch_target(a64_branch(A64_BL, ~(uint64_t)index * ARCH_DETOUR_STEP),
				 after - ARCH_CALL_SIZE);
}

/* `target` is one of those places, or the function itself. */
static inline void arch_aim_call(uintptr_t after, uintptr_t target)
{
	uint32_t *call = (uint32_t *)(after - ARCH_CALL_SIZE);

	__atomic_store_n(call, a64_branch(A64_BL, target - (uintptr_t)call), __ATOMIC_RELAXED);
	arch_flush_code(call, ARCH_CALL_SIZE);
}
