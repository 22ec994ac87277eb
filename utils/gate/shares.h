/*
 * The tests' shares of each edge, in a form that states once what the tests have in common. In each
 * test, an edge has so many calls for each call of its caller, plus the test's values of some
 * terms. Most edges need no term, and a term is 0 in most tests.
 */
#pragma once

#include "utils/gate/comparison.h"

/* The arithmetic is modulo 2^64, so a value may stand for a negative one, and sums are exact. */
struct cell {
	uint32_t test;
	uint64_t value;
};

/* In the order of the tests' numbers. Those that are left out have 0. */
typedef ARRAY(struct cell) cell_array;

struct term {
	uint32_t hash; /* of what the term is for; a change elsewhere leaves it the same */
	cell_array values;
};

#define FORMULA_MAX_TERMS 2

struct formula {
	uint32_t edge;
	uint64_t rate;
	uint32_t terms[FORMULA_MAX_TERMS];
	uint32_t term_count;
	cell_array calls; /* what it comes to */
};

/* Starts zeroed. */
struct shares {
	number_array tests; /* by a cell's number: the index in the comparison */
	ARRAY(struct formula) formulas;
	ARRAY(struct term) terms;
};

/*
 * Finds formulas for the side AFTER, in the order of their callers' and callees' names. They depend
 * on the names and the counts alone. Rough counts are rounded, and those that vary are left out.
 */
void shares_factor(struct shares *shares, const struct comparison *comparison);

/* Works out each formula's calls. Returns NULL, or a formula whose rate depends on itself. */
const struct formula *shares_expand(struct shares *shares, const struct comparison *comparison);

void shares_free(struct shares *shares);
