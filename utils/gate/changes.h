/* The functions and edges that differ between the sides of a finished comparison. */
#pragma once

#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

enum change_key {
	CHANGE_CALLS,
	CHANGE_TOTAL,
	CHANGE_SELF
};

/* It points into the comparison. */
struct change {
	const char *status; /* appeared, vanished or changed */
	uint32_t function;
	uint32_t edge; /* for a function, the edge that explains it, or NO_EDGE */
	const struct counts *amounts;
	uint64_t ranks[3]; /* the size of the change by the key, and then by what breaks ties */
};

typedef ARRAY(struct change) change_array;

/* Each is in order, the largest first. */
struct changes {
	bool has_times; /* both sides are traces */
	change_array functions;
	change_array edges;
};

/* What has the same calls on both sides is listed if its time moved by more than the tolerance. */
void changes_find(struct changes *changes, const struct comparison *comparison, enum change_key key,
		  const struct tolerance *time_tolerance);
void changes_free(struct changes *changes);
