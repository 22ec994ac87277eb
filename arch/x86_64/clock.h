/* The CPU's time-stamp counter. */
#pragma once

#include <cpuid.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel's name for the counter as a clock source. */
#define ARCH_CLOCK_SOURCE "tsc"

/* The name of clock_gettime in the vDSO. */
#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"

/* How often a pace's loops must run for the counter to time them well. */
#define ARCH_PACE_REPEATS 1

/* The hot path's reading, which the CPU may take a little early. Returns the low 32 bits. */
static inline uint64_t arch_ticks_in_halves(uint64_t *high)
{
	uint64_t low;

	__asm__ volatile("rdtsc" : "=a"(low), "=d"(*high) : : "memory");
	return low;
}

static inline uint64_t arch_ticks(void)
{
	uint64_t high, low = arch_ticks_in_halves(&high);

	return high << 32 | low;
}

/* As arch_ticks(), at the price of the hot path's reading. */
#define arch_hot_ticks arch_ticks

/* Whether the counter keeps its rate through every change of frequency and every sleep state. */
static inline bool arch_ticks_are_steady(void)
{
	unsigned eax, ebx, ecx, edx;

	return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & 1u << 8);
}
