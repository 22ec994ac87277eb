/*
 * A plan says, for every function of a binary, whether its entry can be replaced by a jump. It
 * depends on the code alone, not on symbols or options. When in doubt, it refuses.
 */
#pragma once

#include "utils/format/patch.h"
#include "utils/patch/image.h"

enum plan_verdict {
	PLAN_PATCHABLE,
	PLAN_NO_FUNCTION, /* a cold part, a PLT or a start routine */

	PLAN_TOO_SHORT,
	PLAN_ENTERED_INSIDE,
	PLAN_LOOPS_TO_ENTRY,
	PLAN_NOT_ONLY_CALLED,
	PLAN_UNDECODABLE,
	PLAN_UNMOVABLE,
	PLAN_OWN_RETURN,
	PLAN_MAYBE_COLD, /* patchable if a symbol says that it is a function */
	PLAN_CALLS_HOOK,
	PLAN_NO_UNWIND_INFO,
	PLAN_FOREIGN_STACKS,
	PLAN_ALSO_INTERNAL,
	PLAN_MAYBE_INLINED,
	PLAN_OWN_CONVENTION,
	PLAN_VERDICTS,
};

enum plan_flag {
	PLAN_INSTRUMENTED = 1, /* it calls a hook itself */
	PLAN_ADDRESSED = 2,    /* code uses its address */
	PLAN_DIRECT = 4,       /* code calls it or jumps to it directly */
	PLAN_FOLDED = 8,       /* another function is nothing but a jump to it */
};

struct plan_function {
	uint64_t start;
	uint32_t size;
	uint8_t verdict;
	uint8_t flags;
	uint8_t length; /* of the instructions that the jump displaces */
	uint8_t original[ARCH_MAX_DISPLACED];
	uint8_t reserved[25 - ARCH_MAX_DISPLACED]; /* so that there is no padding */
};

/* In address order. */
typedef ARRAY(struct plan_function) plan_t;

void plan_make(plan_t *plan, const struct image *image);

/* Why a function with this verdict is refused. */
const char *plan_reason(enum plan_verdict verdict);
