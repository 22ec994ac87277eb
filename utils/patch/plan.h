/*
 * A plan says, for every function of a binary, whether its entry can be replaced by a jump. It
 * depends on the code alone, not on symbols or options. When in doubt, it refuses.
 */
#pragma once

#include "utils/format/patch.h"
#include "utils/patch/image.h"

/* Goes up whenever the same binary would get another plan, which makes cached ones stale. */
#define PLAN_VERSION 1

enum plan_verdict {
	PLAN_PATCHABLE,
	PLAN_NO_FUNCTION,  /* a cold part, a PLT or a start routine */
	PLAN_INSTRUMENTED, /* it calls a hook itself */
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
	PLAN_VERDICTS,
};

struct plan_function {
	uint64_t start;
	uint8_t verdict;
	uint8_t length; /* of the instructions that the jump displaces */
	uint8_t original[PATCH_MAX_DISPLACED];
	uint8_t reserved[3];
};

/* In address order. */
typedef ARRAY(struct plan_function) plan_t;

void plan_make(plan_t *plan, const struct image *image);

/* Why a function with this verdict is refused. */
const char *plan_reason(enum plan_verdict verdict);
