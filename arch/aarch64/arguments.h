/* The registers that carry arguments. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/saved.h"

#define ARCH_GENERAL_ARGUMENTS 8
#define ARCH_VECTOR_ARGUMENTS 8

/* `saved` is where an entry hook has stored the registers. */
static inline uint64_t arch_saved_argument(const uintptr_t *saved, uint64_t index)
{
	return saved[index];
}

/* gcc's call of _mcount overwrites x0, of which the hook may have found no copy. */
static inline bool arch_argument_is_lost(const uintptr_t *saved, uint64_t index)
{
	return saved[ARCH_SAVED_LOST] >> index & 1;
}

#define ARCH_READ_VECTOR(number)                                                                   \
	case number:                                                                               \
		__asm__ volatile(".arch_extension fp\nfmov %0, d" #number : "=r"(bits));           \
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
