/* Finding the tests in a run of pytest or unittest, and each one's share of the calls. */
#pragma once

#include "utils/gate/comparison.h"

/* The two tests that stand for no function: what the runner does between tests, and doctests. */
#define TESTS_SET_UP "<set-up>"
#define TESTS_UNNAMED "<unnamed>"

/*
 * Starts the name of a test that holds a fixture's fingerprint. If tests share the fixture, it has
 * its runs and calls too: which test sets it off, and in how many workers, is a matter of chance.
 */
#define TESTS_FIXTURE "<fixture>"

/*
 * After collect_run() with this tree. The tests replace those of any earlier run of the side. All
 * that a process and its children do while a test runs is that test's, except for importing.
 */
void tests_collect(struct comparison *comparison, enum side side, struct trace *trace,
		   const struct filter *filter, struct tree *tree);
