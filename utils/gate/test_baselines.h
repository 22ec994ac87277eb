/*
 * The pytest plugin's folder of baselines: a file for each test module, or from the first release
 * a file for each test. Several processes may update it at once.
 */
#pragma once

#include "utils/gate/suite.h"

struct test_place {
	const char *name;
	const char *file;	 /* of its module */
	const char *former_file; /* its own */
	uint32_t fingerprint;
};

/* Starts zeroed but for `folder`. */
struct test_baselines {
	const char *folder;
	MAP(struct module_baselines *) modules; /* by file */
	struct intern known;			/* the functions of all the files */
	bool has_known;
};

enum test_baseline {
	TEST_BASELINE_UNREADABLE,
	TEST_BASELINE_NONE,
	TEST_BASELINE_EDITED, /* the test's source has changed since */
	TEST_BASELINE_ALIKE,
};

/* The module's file as it was first read, which is empty if there was none; or NULL. */
const struct suite *test_baselines_read(struct test_baselines *baselines, const char *file,
					struct error *error);

/* For a file that cannot be read, as after a merge conflict: takes it to be empty. Or NULL. */
const struct suite *test_baselines_discard(struct test_baselines *baselines, const char *file,
					   struct error *error);

enum test_baseline test_baselines_find(struct test_baselines *baselines,
				       const struct test_place *test, struct error *error);

/* For a test that has a baseline: fills the side BEFORE. */
bool test_baselines_fill(struct test_baselines *baselines, const struct test_place *test,
			 struct comparison *comparison, struct error *error);

/* Sets `is_known` on the functions that are new to this test, but not to all. */
void test_baselines_mark_known(struct test_baselines *baselines, struct comparison *comparison);

/* Whether a test that is counted as `side` can be stored beside those of the suite. */
bool test_baselines_fit(const struct suite *suite, const struct compared_side *side);

/*
 * These two take effect at the next save. The first stores the side AFTER, drops the module's tests
 * that do not fit it, and removes the test's former file.
 */
bool test_baselines_put(struct test_baselines *baselines, const struct test_place *test,
			const struct comparison *comparison, struct error *error);
bool test_baselines_remove(struct test_baselines *baselines, const char *file, const char *test,
			   struct error *error);

/* Merges the changes into the files as they are now. Those that fail are kept for the next try. */
bool test_baselines_save(struct test_baselines *baselines, struct error *error);

void test_baselines_free(struct test_baselines *baselines);
