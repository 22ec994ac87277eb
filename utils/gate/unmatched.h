/* Rules whose patterns match no function of a comparison. */
#pragma once

#include "utils/gate/budget.h"
#include "utils/gate/verdict.h"

/*
 * Tells of each such pattern: for a budget in a note of the verdict, and else through `warn`, if
 * any. False if a function would match one but for a slip (see slips.h), or if one is a time
 * rule's.
 */
bool unmatched_judge(struct verdict *verdict, const struct comparison *comparison,
		     const struct rules *rules, const struct spending *spending,
		     void (*warn)(const char *format, ...), struct error *error);
