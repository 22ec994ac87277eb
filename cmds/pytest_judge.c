#include "cmds/pytest_judge.h"

#include "cmds/arguments.h"
#include "cmds/judging.h"
#include "utils/gate/fingerprint.h"
#include "utils/view/compared.h"

#define JSON_CHOICE 1 /* in compared_format_names */

/* The options of xtrace check that are about a command or its output. */
static const char *const unfit_options[] = { "update", "against", "runs",   "time",
					     "format", "output",  "during", "data" };

struct request {
	struct pytest_judge *judge;
	char **words;
	struct check_settings *settings;
	struct test_place test;
	struct trace *trace;
	struct judging judging;
};

static bool is_unfit(const struct option_row *row)
{
	for (size_t i = 0; row->name && i < COUNT_OF(unfit_options); i++)
		if (strcmp(row->name, unfit_options[i]) == 0)
			return true;
	return options_include((const struct option_row *const[]){ record_options, NULL }, row);
}

static bool check_options(const struct check_settings *settings, struct error *error)
{
	const struct record_options *given = &settings->common.record;

	if (given->arguments.count || settings->command.count)
		return error_set(error, "xtrace_check_options takes only options, and not '%s'",
				 given->arguments.count ? *given->arguments.items : "--");
	for (size_t used = 0, start = 0; used < given->as_given.count; start = used) {
		const char *value;
		const struct option_row *row =
			options_next(check_command.tables, &given->as_given, &used, &value);

		if (row && is_unfit(row))
			return error_set(error, "xtrace_check_options cannot take %s",
					 given->as_given.items[start]);
	}
	return true;
}

static uint32_t find_fingerprint(const struct request *request)
{
	char **words = request->words;
	uint32_t number = (uint32_t)strtoul(words[JUDGE_NUMBER], NULL, 10);
	const struct function function = {
		.name = words[JUDGE_NAME],
		.qualname = words[JUDGE_NAME],
		.module = "",
		.file = words[JUDGE_SOURCE],
		.line = number,
	};

	return *function.file
		       ? fingerprint_function(&request->judge->sources, request->trace, &function)
		       : number;
}

static bool begin(struct request *request, const char *baseline)
{
	struct judging *judging = &request->judging;

	if (!judging_begin(judging, request->settings, baseline))
		return false;
	judging->warn = NULL;
	return !judging->rules.times.count ||
	       error_set(&judging->error, "a time rule needs repeated runs, which a test lacks");
}

/* The budgets hold even for a test that has no baseline to be held to. */
static bool judge_budgets_alone(struct request *request)
{
	struct judging *judging = &request->judging;

	judging->baseline = NULL;
	return !judging->rules.budgets.count ||
	       (judging_add_run(judging, request->trace) && judging_conclude(judging));
}

static bool check(struct request *request)
{
	struct test_baselines *baselines = &request->judge->baselines;
	struct judging *judging = &request->judging;
	struct comparison *comparison = &judging->comparison;
	enum test_baseline found = test_baselines_find(baselines, &request->test, &judging->error);

	if (found == TEST_BASELINE_UNREADABLE)
		return false;
	if (found == TEST_BASELINE_NONE ||
	    (found == TEST_BASELINE_EDITED && !judging->rules.exact)) {
		verdict_note(
			&judging->verdict, "%s with --xtrace-update",
			found == TEST_BASELINE_NONE
				? "it has no baseline; store one"
				: "it has been edited, so its baseline is not used; renew that");
		return judge_budgets_alone(request);
	}
	if (!test_baselines_fill(baselines, &request->test, comparison, &judging->error))
		return false;
	judging->baseline = comparison->sides[BEFORE].label;
	if (!judging_follow_baseline(judging) || !judging_add_run(judging, request->trace))
		return false;
	test_baselines_mark_known(baselines, comparison);
	return judging_conclude(judging);
}

/* A file has one set of options and one Python for all its tests. */
static bool may_join_others(struct request *request, const struct suite *suite)
{
	struct judging *judging = &request->judging;
	const struct compared_side *side = &judging->comparison.sides[AFTER];
	const char *python = suite->stored.sides[AFTER].python;

	if (*request->words[JUDGE_IS_WHOLE])
		return true;
	if (*python && strcmp(python, side->python) != 0)
		verdict_note(
			&judging->verdict,
			"the other baselines of its module are from Python %s; update them too",
			python);
	return test_baselines_fit(suite, side) ||
	       error_set(&judging->error,
			 "%s was made with other options; update all its tests at once",
			 request->test.file);
}

static bool update(struct request *request)
{
	struct test_baselines *baselines = &request->judge->baselines;
	struct judging *judging = &request->judging;
	struct error problem;
	const struct suite *suite = test_baselines_read(baselines, request->test.file, &problem);

	if (!suite && !*request->words[JUDGE_IS_WHOLE])
		return error_set(&judging->error,
				 "%s; only an update of the whole module replaces it",
				 problem.text);
	if (!suite)
		suite = test_baselines_discard(baselines, request->test.file, &judging->error);

	/* The tests that are not updated would seem to have gained such calls. */
	if (suite && !*request->words[JUDGE_IS_WHOLE] && suite->stored.tests.count)
		judging->comparison.sides[BEFORE].lacks = suite->stored.sides[AFTER].lacks;
	if (!suite || !judging_add_run(judging, request->trace) || !judging_conclude(judging))
		return false;
	return !judging->verdict.updated ||
	       (may_join_others(request, suite) &&
		test_baselines_put(baselines, &request->test, &judging->comparison,
				   &judging->error));
}

static bool reach_verdict(struct request *request)
{
	char **words = request->words;
	struct check_settings *settings = request->settings;

	settings->common.directory = words[JUDGE_DIRECTORY];
	settings->common.filter.during = words[JUDGE_REGION];
	settings->update = strcmp(words[JUDGE_MODE], "update") == 0;
	if (!*words[JUDGE_MODE])
		return begin(request, NULL) && judge_budgets_alone(request);
	request->test = (struct test_place){
		.name = words[JUDGE_TEST],
		.file = words[JUDGE_FILE],
		.former_file = words[JUDGE_FORMER_FILE],
		.fingerprint = find_fingerprint(request),
	};
	return begin(request, request->test.file) &&
	       (settings->update ? update(request) : check(request));
}

static bool answer(struct request *request, struct output *out, struct error *error)
{
	struct judging *judging = &request->judging;
	bool is_judged = reach_verdict(request);

	if (is_judged) {
		struct compared_view view =
			compared_view_new(out, JSON_CHOICE, &judging->comparison, 0);

		verdict_print(&view, &judging->verdict);
	} else {
		*error = judging->error;
	}
	judging_free(judging);
	return is_judged;
}

bool pytest_judge(struct pytest_judge *judge, char **words, struct output *out, struct error *error)
{
	struct settings *settings = arguments_parse(&check_command, words + JUDGE_WORDS, error);
	struct request request = { .judge = judge,
				   .words = words,
				   .settings = (struct check_settings *)settings };

	if (settings && check_options(request.settings, error))
		request.trace = recordings_open(&judge->recordings, words[JUDGE_DIRECTORY],
						*words[JUDGE_HAS_ENDED], error);

	bool is_judged = request.trace && answer(&request, out, error);

	trace_close_at(&request.trace);
	arguments_free(&check_command, settings);
	return is_judged;
}
