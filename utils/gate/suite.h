/*
 * A baseline whose tests are judged and stored one at a time, as the pytest plugin keeps for each
 * test module. It has nothing outside its tests.
 */
#pragma once

#include "utils/gate/comparison.h"

struct suite {
	struct comparison stored; /* on its side AFTER */
};

void suite_init(struct suite *suite);
void suite_free(struct suite *suite);

/* Fills a new suite. The path must outlive it. */
bool suite_read(struct suite *suite, const char *path, struct error *error);

/* An earlier file stays as it was if this fails. */
bool suite_write(struct suite *suite, const char *path, struct error *error);

/* The names of its tests, in no order. Free the array's items, but not the names. */
string_array suite_list(const struct suite *suite);

/* NULL if there is no such test. */
const struct test_side *suite_find(const struct suite *suite, const char *test);

/* Whether one of the tests calls the function, or did before it was replaced or removed. */
bool suite_has_function(const struct suite *suite, const char *name);

/* Fills the side BEFORE as if the baseline had only this test's calls. False if it has no such
 * test. */
bool suite_fill(const struct suite *suite, const char *test, struct comparison *comparison);

/*
 * Adds or replaces a test, which gets all the calls of a side. The options and the versions of that
 * side become those of the whole suite.
 */
void suite_put(struct suite *suite, const char *test, uint32_t fingerprint,
	       const struct comparison *from, enum side side);

/* The same for every test of another suite. */
void suite_merge(struct suite *suite, const struct suite *from);

void suite_remove(struct suite *suite, const char *test);
