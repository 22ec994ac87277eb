/*
 * The virtual counter, cntvct_el0. It may count as slowly as once in 50 ns, so a tick is a fraction
 * of a count. Costs then have the precision, and readers the speed, that they have on x86-64.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/cpu.h"

/* The kernel's name for the counter as a clock source. */
#define ARCH_CLOCK_SOURCE "arch_sys_counter"

/* The name of clock_gettime in the vDSO. */
#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"

/* How often a pace's loops must run for the counter to time them well. */
#define ARCH_PACE_REPEATS 8

static inline uint32_t arch_counter_rate(void)
{
	uint64_t rate;

	__asm__("mrs %0, cntfrq_el0" : "=r"(rate));
	return (uint32_t)rate;
}

/* A count is 2 to this power of ticks, which makes at least 2^30 ticks a second. */
static inline unsigned arch_tick_shift(void)
{
	uint32_t rate = arch_counter_rate();

	return rate && rate < 1u << 30 ? (unsigned)__builtin_clz(rate) - 1 : 0;
}

/* As arch_ticks(), at the price of the hot path's reading. For the runtime. */
static inline uint64_t arch_hot_ticks(void)
{
	uint64_t count;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(count) : : "memory");
	return count << arch_cpu.tick_shift;
}

/* The hot path's reading, which the CPU may take a little early. Returns the low 32 bits. */
static inline uint64_t arch_ticks_in_halves(uint64_t *high)
{
	uint64_t ticks = arch_hot_ticks();

	*high = ticks >> 32;
	return (uint32_t)ticks;
}

/* The barrier keeps the reading after all earlier instructions, such as one that took a lock. */
static inline uint64_t arch_ticks(void)
{
	uint64_t count;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count) : : "memory");
	return count << arch_tick_shift();
}

/* The architecture demands a constant rate, but firmware may have failed to say which. */
static inline bool arch_ticks_are_steady(void)
{
	return arch_counter_rate() != 0;
}
