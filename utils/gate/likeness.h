/* Comparing like with like: the calls of the tests that differ between the sides are taken out. */
#pragma once

#include "utils/gate/comparison.h"

/* How many tests are of each kind. */
struct likeness {
	size_t alike;
	size_t added;
	size_t gone;
	size_t changed; /* in their source or a fixture's, or in how many cases they have */
};

/*
 * Call it with both sides filled, before comparison_finish(). Afterwards a test that differs has no
 * runs and no calls on either side. It does nothing unless both sides have tests.
 */
struct likeness likeness_apply(struct comparison *comparison);

static inline bool test_is_alike(const struct compared_test *test)
{
	return test->sides[BEFORE].runs && test->sides[AFTER].runs;
}
