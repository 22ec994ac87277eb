/*
 * One verdict, from the rules to the failures. xtrace check reaches one, and the pytest plugin one
 * for each test. The caller records, reads the baseline, and prints.
 */
#pragma once

#include "cmds/command.h"
#include "utils/gate/judge.h"

struct check_settings {
	struct settings common;
	const char *against;
	bool update;
	bool exact;
	bool all_code;
	string_array files;
	string_array tolerances;
	string_array budgets;
	string_array forbids;
	string_array ignores;
	string_array times;
	string_array externals;
	uint64_t runs;
	uint64_t top;
	string_array command;
};

struct judging {
	const struct check_settings *settings;
	const char *baseline; /* its name, or NULL if there are only budgets */
	struct filter filter;
	struct rules rules;
	struct comparison comparison;
	struct spending spending;
	struct verdict verdict;
	struct error error; /* why a function below returned false */
	void (*warn)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

/* Reads the rules. Call judging_free() even if this fails. */
bool judging_begin(struct judging *judging, const struct check_settings *settings,
		   const char *baseline);

/* Once the side BEFORE is filled: counts what the baseline has counted. */
bool judging_follow_baseline(struct judging *judging);

/* Adds a run to the side AFTER. False if the trace is not fit to be judged. */
bool judging_add_run(struct judging *judging, struct trace *trace);

/* Fills in the verdict. With --update, the caller stores the baseline if `verdict.updated` is set.
 */
bool judging_conclude(struct judging *judging);

void judging_free(struct judging *judging);

/* Such as "exited with status 3". Malloc'd. */
char *judging_describe_ending(int wait_status);
