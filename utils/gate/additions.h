/* How a baseline says which kinds of call it holds; see utils/format/additions.h. */
#pragma once

#include "utils/base/output.h"
#include "utils/format/additions.h"
#include "utils/gate/verdict.h"

/* The addition that a line of a baseline's heading names, or 0. */
unsigned additions_named(const char *word);

/*
 * The additions that a baseline of this side does not claim. Only extension modules have such
 * calls, so a run that called none claims nothing, and its baseline stays one that any release
 * reads.
 */
unsigned additions_unclaimed(const struct compared_side *side);

void additions_write(struct output *out, const struct compared_side *side);

/* Says which of the project's calls were left out for the baseline's sake. */
void additions_note(struct verdict *verdict, const struct comparison *comparison);
