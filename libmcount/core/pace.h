/* Times the two loops of a pace, without vector registers; see utils/format/overhead.h. */
#pragma once

#include <sys/param.h>

#include "arch/clock.h"
#include "utils/format/overhead.h"

#define PACE_TIMED_STEPS (PACE_STEPS * ARCH_PACE_REPEATS)

/* Like a hook's and an interpreter's: many loads, stores and easy branches that overlap. */
static __attribute__((noinline, aligned(64))) void pace_step(volatile uint64_t *words,
							     uint64_t step)
{
#pragma GCC unroll 8
	for (unsigned i = 0; i < 8; i++)
		if (__builtin_expect(words[i] != UINT64_MAX, 1))
			words[8 + i] = (words[16 + i] + step) ^ i;
}

static inline uint16_t pace_middle(const uint64_t times[3], uint64_t empty)
{
	uint64_t middle = MAX(MIN(times[0], times[1]), MIN(MAX(times[0], times[1]), times[2]));

	return (uint16_t)MIN(middle - MIN(empty, middle - 1), UINT16_MAX);
}

/* Each loop is timed three times, as it may be cold or interrupted. */
static inline __attribute__((always_inline)) struct pace pace_measure(uint64_t (*clock)(void))
{
	volatile uint64_t words[24] = { 0 };
	uint64_t work[3], reads[3];

	for (unsigned round = 0; round < 3; round++) {
		uint64_t start = clock();

		for (unsigned step = 0; step < PACE_TIMED_STEPS; step++)
			pace_step(words, step);

		uint64_t middle = clock();

		for (unsigned step = 1; step < PACE_TIMED_STEPS; step++)
			words[8] = clock();
		work[round] = (middle - start) / ARCH_PACE_REPEATS;
		reads[round] = (clock() - middle) / ARCH_PACE_REPEATS;
	}

	uint16_t read_time = pace_middle(reads, 0);

	return (struct pace){ pace_middle(work, read_time / PACE_TIMED_STEPS), read_time };
}
