/*
 * An address takes two instructions: an adrp gives its page, and an add or a load the rest. They
 * may be far apart, so a sweep follows what each register holds, and a stretch must be a whole
 * function.
 */
#pragma once

#include "arch/helper/decode.h"

#define SWEEP_MAX_CARRIED 1024

struct sweep_register {
	enum {
		HOLDS_OTHER,
		HOLDS_PAGE,
		HOLDS_POINTER, /* that was loaded from `address` */
		HOLDS_CARRIED, /* whatever other code has left in `place` */
	} holds;
	unsigned place; /* a register, or the stack pointer for any word of the stack */
	uint64_t address;
};

/* Zero it first. Its members are its own, but for the first, which has no effect on this CPU. */
struct arch_sweep {
	bool wants_constants;

	const uint8_t *at, *end;
	uint64_t address; /* of `at` */
	struct sweep_register registers[32];
	uint32_t fresh;	    /* a bit for each register whose page is not yet in `carried` */
	uint32_t untouched; /* and for each scratch register that is as the caller left it */

	/* The pages that are in some place as control leaves a run of instructions. */
	struct sweep_register carried[SWEEP_MAX_CARRIED];
	size_t carried_count;
	size_t next_carried; /* to try for the instruction at `at` */
};
