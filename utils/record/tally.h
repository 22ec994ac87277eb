/* An estimate, from a sample of the events, of how many calls each function makes that are tiny. */
#pragma once

#include "utils/base/array.h"

struct tally_entry {
	uint32_t id; /* of a function */
	double tiny_calls;
};

/* Starts zeroed, but for `tiny`. */
struct tally {
	uint64_t tiny; /* in ticks */
	double calls;
	ARRAY(struct tally_entry)
	entries; /* of bounded size, so only busy functions are sure of one */
};

void tally_add(struct tally *tally, const uint64_t *events, size_t count);
void tally_free(struct tally *tally);
