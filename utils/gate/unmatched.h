/* Rules whose patterns match no function of a comparison. */
#pragma once

#include "utils/base/nearest.h"
#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

/* The end of a message: "; did you mean 'a'?", or "". */
struct nearest_hint unmatched_hint(const struct comparison *comparison, const char *pattern);

/* Calls `warn` with a message for each such `ignore` and `tolerance`. */
void unmatched_find(const struct comparison *comparison, const struct rules *rules,
		    void (*warn)(const char *format, ...));
