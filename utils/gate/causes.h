/* Grouping the rises of a finished comparison by what has caused them. */
#pragma once

#include "utils/gate/rises.h"

/* A function that makes so many new calls of another in each of its own makes them in a loop. */
#define LOOP_CALLS 3

/* More calls of one function, which no rise further up the stack explains. */
struct cause {
	number_array leads;   /* the edges to that function, with the heaviest first */
	number_array effects; /* the edges that have risen mostly because of those */
	uint32_t shown;	 /* the edge to blame: the first lead, or an effect that it only wraps */
	double gain;	 /* of the leads */
	double weight;	 /* of all the calls that it adds */
	double inside;	 /* the part of that which is inside libraries */
	double replaced; /* the weight of the calls that its callers no longer lead to */
	bool is_beyond;	 /* as in struct rise, for any of its edges */
	bool is_binding;
};

typedef ARRAY(struct cause) cause_array;

cause_array causes_find(const struct comparison *comparison, const struct rise *rises);
void causes_free(cause_array *causes);

/* Whether a baseline knows the function, so that its calls are repeated work and not new work. */
static inline bool is_known_work(const struct compared_function *function)
{
	return function->is_seen[BEFORE] || (function->is_known && !function->is_library);
}
