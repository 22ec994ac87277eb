/* How far each edge of a finished comparison has risen, and what its calls weigh. */
#pragma once

#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

struct rise {
	double gain;	/* calls that are new, and did not just move here from another caller */
	double loss;	/* likewise, those that are gone */
	double weight;	/* of one call, where a call of an ordinary function weighs 1 */
	double inside;	/* the part of that which is inside a library */
	uint64_t limit; /* that the tolerance sets for the edge */
	uint64_t shared_limit; /* and for all the calls of its function, or of its kind */
	bool is_beyond;	       /* one of those limits */
	bool is_binding;       /* and that fails, whatever the calls weigh */
};

/* One for each edge, malloc'd. */
struct rise *rises_find(const struct comparison *comparison, const struct rules *rules);

/* The kind of call that leaves the process along this edge, or NULL. */
const char *rises_external(const struct comparison *comparison, const struct compared_edge *edge);

static inline bool rises_is_cheap(const struct rise *rise)
{
	return rise->weight < 1;
}
