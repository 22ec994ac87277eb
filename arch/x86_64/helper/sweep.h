/* Finding the calls, jumps and addresses in much code quickly. A sweep belongs to one thread. */
#pragma once

#include "arch/helper/decode.h"

#define ARCH_SWEEP_WINDOW 16384

/*
 * Reads stretches of one file's code, and is quickest if they come in address order. Zero it
 * first, and set `wants_constants`. The other members are its own.
 */
struct arch_sweep {
	bool wants_constants; /* if not, it takes ARCH_CONSTANT for ARCH_PLAIN */

	const uint8_t *at, *end, *limit;
	uint64_t address; /* of `at` */

	/* The code that has been read ahead, in four quarters. */
	const uint8_t *window;
	size_t quarter;
	size_t stops[4]; /* where the last instruction that was read in each quarter ends */
	uint8_t shapes[ARCH_SWEEP_WINDOW + 64]; /* of what starts at each byte, or else 0 */
};

/* Begins a stretch of `size` bytes. The sweep may look at all that are `available`. */
void arch_sweep_begin(struct arch_sweep *sweep, const uint8_t *code, size_t size, size_t available,
		      uint64_t address);

#define ARCH_SWEEP_BATCH 256

/* Stores the next instructions that are not ARCH_PLAIN, and returns how many. 0 at the end. */
size_t arch_sweep_next(struct arch_sweep *sweep, struct arch_instruction found[ARCH_SWEEP_BATCH]);
