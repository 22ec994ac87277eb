/* The state of a sweep; see arch/common/instruction.h. */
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
