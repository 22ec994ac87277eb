/* The registers that carry arguments. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARCH_GENERAL_ARGUMENTS 6
#define ARCH_VECTOR_ARGUMENTS 8

/* `saved` is where an entry hook has pushed the registers. */
static inline uint64_t arch_saved_argument(const uintptr_t *saved, uint64_t index)
{
	static const uint8_t places[] = { 4, 5, 6, 7, 3, 2 };

	return saved[places[index]];
}

/* No call of a hook overwrites an argument. */
static inline bool arch_argument_is_lost(const uintptr_t *saved, uint64_t index)
{
	(void)saved, (void)index;
	return false;
}

#define ARCH_READ_VECTOR(number)                                                                   \
	case number:                                                                               \
		__asm__ volatile("movq %%xmm" #number ", %0" : "=r"(bits));                        \
		break

/* The hooks leave these registers alone, so they still hold what the program put there. */
static inline uint64_t arch_vector_argument(uint64_t index)
{
	uint64_t bits = 0;

	switch (index) {
		ARCH_READ_VECTOR(0);
		ARCH_READ_VECTOR(1);
		ARCH_READ_VECTOR(2);
		ARCH_READ_VECTOR(3);
		ARCH_READ_VECTOR(4);
		ARCH_READ_VECTOR(5);
		ARCH_READ_VECTOR(6);
		ARCH_READ_VECTOR(7);
	default:
		break;
	}
	return bits;
}
