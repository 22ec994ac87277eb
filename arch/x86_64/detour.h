/* Call instructions, and how one is aimed elsewhere while other threads may be running it. */
#pragma once

#include <stdint.h>
#include <string.h>

/*
 * A detour changes only the top byte of the call's displacement, since no core can fetch half of a
 * byte. So the places that it can lead to lie whole steps away from the function that is called.
 */
#define ARCH_CALL_SIZE 5
#define ARCH_DETOUR_STEP ((intptr_t)1 << 24)
#define ARCH_DETOUR_PLACES 256u

/* Where the call that returns to `after` leads. 0 if it is indirect, or under a breakpoint. */
static inline uintptr_t arch_call_target(uintptr_t after)
{
	const uint8_t *call = (const uint8_t *)after - ARCH_CALL_SIZE;
	int32_t displacement;

	memcpy(&displacement, call + 1, sizeof(displacement));
	return call[0] == 0xe8 ? after + (uintptr_t)(intptr_t)displacement : 0;
}

/* The places go down from the call, and then from far above, since a heap grows just above it. */
static inline uintptr_t arch_detour_place(uintptr_t after, uintptr_t callee, unsigned index)
{
	return after + (callee - after) % ARCH_DETOUR_STEP +
	       (uintptr_t)((int8_t)~index * ARCH_DETOUR_STEP);
}

/* `target` is one of those places, or the function itself. */
static inline void arch_aim_call(uintptr_t after, uintptr_t target)
{
	((volatile uint8_t *)after)[-1] = (uint8_t)((target - after) / ARCH_DETOUR_STEP);
}
