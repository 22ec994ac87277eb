/* "Did you mean …?" among the functions of a comparison, at a cost that suits thousands of both. */
#pragma once

#include "utils/base/nearest.h"
#include "utils/gate/comparison.h"

/* Starts zeroed, but for `comparison`. */
struct hints {
	const struct comparison *comparison;
	struct letter_pairs *pairs; /* of each function's name, once they are needed */
	uint64_t work;
};

/* The end of a message: "; did you mean 'a'?", or "". After many calls, it is always "". */
struct nearest_hint hints_find(struct hints *hints, const char *pattern);

void hints_free(struct hints *hints);
