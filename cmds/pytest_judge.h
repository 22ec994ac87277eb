/* The verdict on one test, or on one block of a test, for the pytest plugin. */
#pragma once

#include "cmds/pytest_recordings.h"
#include "utils/gate/test_baselines.h"
#include "utils/source/sources.h"

/* The words of a request, before the options of xtrace check. A flag is "" if it is not set. */
enum {
	JUDGE_DIRECTORY,
	JUDGE_HAS_ENDED, /* the recording was the test's own */
	JUDGE_REGION,
	JUDGE_MODE, /* "check" or "update"; or "" for budgets alone, with the rest "" too */
	JUDGE_TEST,
	JUDGE_FILE,
	JUDGE_FORMER_FILE,
	JUDGE_IS_WHOLE, /* all the tests of its module are selected */
	JUDGE_SOURCE,	/* the file of the test's function, or "" if it is none */
	JUDGE_NAME,	/* that function's */
	JUDGE_NUMBER,	/* its first line; without a file, the fingerprint */
	JUDGE_WORDS
};

/* What lasts from one test to the next. */
struct pytest_judge {
	struct recordings recordings;
	struct test_baselines baselines;
	struct sources sources;
};

/* Writes the verdict as xtrace check --format json does, or else nothing. */
bool pytest_judge(struct pytest_judge *judge, char **words, struct output *out,
		  struct error *error);
