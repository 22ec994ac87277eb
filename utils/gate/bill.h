/* Calls counted by the pattern that they match, with the path that most of them took. */
#pragma once

#include "utils/base/array.h"

/* A majority vote. */
struct vote {
	uint64_t leader;
	uint64_t lead;
};

struct charge {
	uint32_t pattern;
	uint64_t calls;
	struct vote node; /* among the calls */
	struct vote site; /* likewise, for a node with a site above it */
};

/* Starts zeroed. Until bill_compact(), a pattern may have several charges. */
struct bill {
	ARRAY(struct charge) charges;
	size_t compacted; /* how many there were after the last time */
};

/* `scratch` has a zero for each pattern, and is left so. */
void bill_add(struct bill *bill, const struct charge *charge, uint32_t *scratch);
void bill_merge(struct bill *into, const struct bill *from, uint32_t *scratch);
void bill_compact(struct bill *bill, uint32_t *scratch);
