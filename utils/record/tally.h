/* An estimate, from a sample of the events, of how many calls each function makes that are tiny. */
#pragma once

#include "utils/base/array.h"

/* Starts zeroed, but for `tiny`. */
struct tally {
	uint64_t tiny; /* in ticks */
	double calls;
	ARRAY(double) tiny_calls; /* by function id */
};

void tally_add(struct tally *tally, const uint64_t *events, size_t count);
void tally_free(struct tally *tally);
