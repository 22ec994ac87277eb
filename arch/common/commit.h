/* Stores that a signal handler sees either all of or none of. See ARCH_SEQUENCE. */
#pragma once

#include "arch/runtime.h"

/* `section` is the rseq_cs field of the thread's rseq area, or any spare word if it has none. */
static inline __attribute__((always_inline)) bool arch_commit(uint64_t *section, uint64_t *state,
							      uint64_t before, uint64_t after,
							      uint64_t *slot, uint64_t value)
{
	__asm__ goto(ARCH_SEQUENCE(ARCH_STORE(value, slot))
		     :
		     : [section] "r"(section), [state] "r"(state), [before] "r"(before),
		       [after] "r"(after), [slot] "r"(slot), [value] "r"(value)
		     : ARCH_SEQUENCE_SCRATCH, "cc", "memory"
		     : changed);
	return true;
changed:
	return false;
}

/* The same, with a second store. */
static inline __attribute__((always_inline)) bool
arch_commit_two(uint64_t *section, uint64_t *state, uint64_t before, uint64_t after, uint64_t *slot,
		uint64_t value, uint64_t *other, uint64_t other_value)
{
	__asm__ goto(ARCH_SEQUENCE(ARCH_STORE(value, slot) ARCH_STORE(other_value, other))
		     :
		     : [section] "r"(section), [state] "r"(state), [before] "r"(before),
		       [after] "r"(after), [slot] "r"(slot), [value] "r"(value), [other] "r"(other),
		       [other_value] "r"(other_value)
		     : ARCH_SEQUENCE_SCRATCH, "cc", "memory"
		     : changed);
	return true;
changed:
	return false;
}

/* The same as arch_commit(), and also stores two words at `pair`. */
static inline __attribute__((always_inline)) bool
arch_commit_pair(uint64_t *section, uint64_t *state, uint64_t before, uint64_t after,
		 uint64_t *slot, uint64_t value, void *pair, uint64_t first, uint64_t second)
{
	__asm__ goto(ARCH_SEQUENCE(ARCH_STORE(value, slot) ARCH_STORE_PAIR(first, second, pair))
		     :
		     : [section] "r"(section), [state] "r"(state), [before] "r"(before),
		       [after] "r"(after), [slot] "r"(slot), [value] "r"(value), [pair] "r"(pair),
		       [first] "r"(first), [second] "r"(second)
		     : ARCH_SEQUENCE_SCRATCH, "cc", "memory"
		     : changed);
	return true;
changed:
	return false;
}
