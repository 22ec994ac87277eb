/* What differs between aarch64 machines, as the runtime has learnt it. */
#pragma once

/* Offsets in arch_cpu, for the assembly. */
#define ARCH_CPU_TICK_SHIFT 0
#define ARCH_CPU_HAS_SVE 4

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stdint.h>

/* All 0 until arch_setup(). Whichever thread calls that stores the same values. */
struct arch_cpu {
	uint32_t tick_shift; /* see arch_tick_shift() */
	bool has_sve;
	uint32_t page_size;
};

extern struct arch_cpu arch_cpu __attribute__((visibility("hidden")));

/* Call this before the clock is read, and before arch_call_preserving(). */
void arch_setup(void);
#endif
