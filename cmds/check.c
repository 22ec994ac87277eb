#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmds/conditions.h"
#include "cmds/times.h"
#include "utils/base/outfile.h"
#include "utils/format/name.h"
#include "utils/gate/baseline.h"
#include "utils/gate/collect.h"
#include "utils/gate/exclusions.h"
#include "utils/gate/judge.h"
#include "utils/gate/unmatched.h"
#include "utils/view/compared.h"

#define STATUS_REGRESSION 1
#define DEFAULT_TIMED_RUNS 5
#define MAX_NAMED_VARYING 10
#define MAIN_BODY "<module:" NAME_MAIN_MODULE ">"

struct check_settings {
	struct settings common;
	bool update;
	bool exact;
	bool all_code;
	string_array files;
	string_array tolerances;
	string_array budgets;
	string_array forbids;
	string_array ignores;
	string_array times;
	uint64_t runs;
	uint64_t top;
	string_array command;
};

#define CHECK(field) offsetof(struct check_settings, field)

static const struct option_row options[] = {
	{ 0, "update", NULL, OPTION_FLAG, CHECK(update), "store the baseline", NULL },
	{ 0, "exact", NULL, OPTION_FLAG, CHECK(exact), "demand the same call graph", NULL },
	{ 0, "all-code", NULL, OPTION_FLAG, CHECK(all_code), "also judge calls inside libraries",
	  NULL },
	{ 0, "rules", "FILE", OPTION_LIST, CHECK(files), "read rules from FILE, one a line", NULL },
	{ 0, "tolerance", "RULE", OPTION_LIST, CHECK(tolerances),
	  "the rise to allow: '[PATTERN] 20%+3'", NULL },
	{ 0, "budget", "RULE", OPTION_LIST, CHECK(budgets),
	  "the most calls: 'PATTERN CALLS [under PATTERN]'", NULL },
	{ 0, "forbid", "RULE", OPTION_LIST, CHECK(forbids),
	  "no call at all: 'PATTERN [under PATTERN]'", NULL },
	{ 0, "ignore", "PATTERN", OPTION_LIST, CHECK(ignores),
	  "leave these functions out of the comparison", NULL },
	{ 0, "time", "RULE", OPTION_LIST, CHECK(times), "also judge time: 'PATTERN [10%+1ms]'",
	  NULL },
	{ 0, "runs", "N", OPTION_COUNT, CHECK(runs), "run the command N times", NULL },
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write",
	  compared_format_names },
	{ 'o', "output", "FILE", OPTION_STRING, SETTING(output),
	  "write that to FILE, and text to standard output", NULL },
	{ 0, "top", "N", OPTION_COUNT, CHECK(top), "only the first N failures", NULL },
	{ 0, "", "COMMAND", OPTION_REST, CHECK(command), "record this first", NULL },
	{ 0 },
};

struct check {
	const struct check_settings *settings;
	const char *baseline; /* or NULL */
	bool records;
	uint64_t runs;
	struct filter filter;
	struct rules rules;
	struct comparison comparison;
	struct spending spending;
	struct verdict verdict;
	struct error error; /* empty if record_program() has told of it */
};

static bool read_rules(struct check *check)
{
	const struct check_settings *settings = check->settings;
	const struct {
		const char *keyword;
		const string_array *values;
	} flags[] = {
		{ "tolerance", &settings->tolerances }, { "budget", &settings->budgets },
		{ "forbid", &settings->forbids },	{ "ignore", &settings->ignores },
		{ "time", &settings->times },
	};

	check->rules.exact = settings->exact;
	check->rules.all_code = settings->all_code;
	array_for_each(path, &settings->files)
		if (!rules_read_file(&check->rules, *path, &check->error))
			return false;
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		array_for_each(value, flags[i].values)
			if (!rules_add(&check->rules, flags[i].keyword, *value, &check->error))
				return false;
	return true;
}

/* The words of those options given that are in the tables. */
static string_array given_words(const struct check *check, const struct option_row *const *tables)
{
	const string_array *given = &check->settings->common.record.as_given;
	string_array words = { 0 };

	for (size_t used = 0, start = 0; used < given->count; start = used) {
		const char *value;
		const struct option_row *row =
			options_next(check_command.tables, given, &used, &value);

		if (row && row->type != OPTION_FINAL && options_include(tables, row))
			array_append(&words, given->items + start, used - start);
	}
	return words;
}

static bool is_same_file(const char *left, const char *right)
{
	struct stat a, b;

	if (stat(left, &a) != 0 || stat(right, &b) != 0)
		return strcmp(left, right) == 0;
	return S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Whether the verdict would be written over the baseline or the rules. */
static bool spoils_a_file(const struct check *check)
{
	const char *output = check->settings->common.output;

	if (!output)
		return false;
	array_for_each(path, &check->settings->files)
		if (is_same_file(output, *path))
			return true;
	return check->baseline && is_same_file(output, check->baseline);
}

/* Returns NULL, or what is wrong with the command line. */
static const char *find_misuse(const struct check *check)
{
	const struct check_settings *settings = check->settings;
	AUTO_FREE string_array recording =
		given_words(check, (const struct option_row *const[]){ record_options, NULL });
	bool is_timed = check->rules.times.count;

	if (settings->common.record.arguments.count > 1)
		return "give one baseline, and put a command or a script after --";
	if (!check->baseline && (settings->update || settings->exact || settings->times.count ||
				 !check->rules.budgets.count))
		return "give a baseline, or only budgets and forbidden calls";
	if (spoils_a_file(check))
		return "-o is for the verdict, and would overwrite the baseline or the rules";
	if (!check->records && (recording.count || settings->runs))
		return "--runs and the options of xtrace record need a command, after --";
	if (!check->records && is_timed && check->baseline)
		return "a time rule needs repeated runs, so give a command after --";
	if (check->runs < JUDGE_MIN_RUNS && is_timed && check->baseline)
		return "a time rule needs --runs 3 or more, to measure the noise";
	return NULL;
}

/* The baseline remembers which times it has, so that net ones are never held to recorded ones. */
static bool follow_baseline_times(struct check *check)
{
	bool is_net = check->comparison.sides[BEFORE].times.is_net;

	if (!check->rules.times.count || !comparison_has_timed(&check->comparison, BEFORE))
		return true;
	if (check->settings->common.times != TIMES_UNSAID && check->filter.is_net != is_net)
		return error_set(&check->error,
				 "%s has %s times; leave out --times, or give it to --update",
				 check->baseline, times_name(is_net));
	check->filter.is_net = is_net;
	return true;
}

/* Finds the mistakes that it can before the command has taken its time. */
static bool prepare(struct check *check)
{
	const struct check_settings *settings = check->settings;
	const struct record_options *record = &settings->common.record;
	struct compared_side *sides = check->comparison.sides;

	if (!read_rules(check))
		return false;
	check->baseline = record->arguments.count ? record->arguments.items[0] : NULL;
	check->records = settings->command.count || record->module || record->code;
	if (!check->baseline)
		check->rules.times.count = 0;
	check->runs = settings->runs		 ? settings->runs
		      : check->rules.times.count ? DEFAULT_TIMED_RUNS
						 : 1;

	/* The coverage sees to this, and needs the frames that it would hide. */
	check->filter = settings->common.filter;
	check->filter.own_code = false;
	check->filter.is_net = check->rules.times.count && times_wants_net(&settings->common);
	if (!check->rules.times.count)
		times_warn_ignored(&settings->common, "there is no time rule");

	if (find_misuse(check))
		return error_set(&check->error, "%s; see xtrace check --help", find_misuse(check));
	sides[AFTER].label = settings->common.directory;
	sides[AFTER].is_excerpt = check->filter.during != NULL;
	sides[AFTER].coverage = check->rules.all_code ? COVER_ALL_CODE : COVER_OWN_CODE;
	if (!check->baseline)
		return true;
	if (settings->update)
		return baseline_may_replace(check->baseline, &check->error);
	if (access(check->baseline, F_OK) != 0)
		return error_set(&check->error, "there is no baseline %s; make it with --update",
				 check->baseline);
	if (!baseline_read(&check->comparison, BEFORE, check->baseline, &check->error))
		return false;
	if (check->rules.all_code && sides[BEFORE].coverage != COVER_ALL_CODE)
		return error_set(&check->error, "%s was made without --all-code", check->baseline);
	sides[AFTER].coverage = sides[BEFORE].coverage;
	return follow_baseline_times(check);
}

/* Puts back what the recorder changes for itself, so that each run starts as the first did. */
static int record_quietly(struct settings *settings, int *wait_status)
{
	static const int changed[] = { SIGPIPE, SIGXFSZ };
	struct sigaction actions[COUNT_OF(changed)];
	struct rlimit limit;

	/* The program's output would spoil a document. */
	bool is_document = settings->format != VIEW_TEXT && !settings->output;
	int saved = is_document ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

	if (saved >= 0)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	getrlimit(RLIMIT_NOFILE, &limit);
	for (size_t i = 0; i < COUNT_OF(changed); i++)
		sigaction(changed[i], NULL, &actions[i]);

	int status = record_program(settings, true, wait_status);

	for (size_t i = 0; i < COUNT_OF(changed); i++)
		sigaction(changed[i], &actions[i], NULL);
	setrlimit(RLIMIT_NOFILE, &limit);
	if (saved >= 0) {
		dup2(saved, STDOUT_FILENO);
		close(saved);
	}
	return status;
}

/* Such as "exited with status 3". Malloc'd. */
static char *describe_ending(int status)
{
	return WIFSIGNALED(status) ? memory_format("was killed by signal %d", WTERMSIG(status))
				   : memory_format("exited with status %d", WEXITSTATUS(status));
}

static bool record(struct check *check)
{
	struct settings settings = check->settings->common;
	int wait_status;

	settings.filter = check->filter;
	settings.record.arguments = check->settings->command;
	settings.record.as_given = given_words(
		check, (const struct option_row *const[]){ record_options, filter_options, NULL });

	/* The order of a set decides how many calls some programs make. */
	setenv("PYTHONHASHSEED", "0", 0);

	int status = record_quietly(&settings, &wait_status);

	free(settings.record.as_given.items);
	if (!status && wait_status) {
		AUTO_FREE char *ending = describe_ending(wait_status);

		verdict_fail(&check->verdict, &check->comparison,
			     (struct failure){ .rule = FAILED_COMMAND }, "the command %s", ending);
	}
	return !status;
}

/* A region that has ended is whole, however long the recording goes on. */
static bool may_judge_despite(const struct check *check, const struct trace *trace,
			      const struct gap *gap)
{
	return gap->requested || (trace->is_live && check->filter.during &&
				  strcmp(gap->reason, "the recording is still going on") == 0);
}

static bool can_judge(struct check *check, const struct trace *trace, const struct tree *tree)
{
	array_for_each(gap, &trace->gaps)
		if (!may_judge_despite(check, trace, gap))
			return error_set(&check->error,
					 "cannot judge: the trace in %s is incomplete: %s",
					 trace->directory, gap->reason);
	if (tree->nodes.count == 1)
		return error_set(&check->error, "cannot judge: %s",
				 trace->threads.count ? "no call passed the filters"
						      : "the trace is empty");
	if (check->filter.is_net && !trace->has_weights)
		return error_set(&check->error,
				 "cannot judge net times: %s does not have the tracer's cost",
				 trace->directory);
	if (!check->baseline)
		return true;
	if (!check->settings->update && !conditions_agree(&check->comparison, &check->error))
		return false;
	if (check->comparison.paths.nodes.count == 1)
		return error_set(
			&check->error,
			"cannot judge: no call is left of the project in %s; see --project, "
			"--all-code and --ignore",
			trace->project);
	return true;
}

static bool read_run(struct check *check)
{
	const struct settings *settings = &check->settings->common;
	AUTO(trace_close_at) struct trace *trace = trace_open(settings->directory, &check->error);
	AUTO(tree_free) struct tree tree = { 0 };

	if (!trace || !filter_prepare(&check->filter, trace, &check->error))
		return false;
	if (check->rules.budgets.count)
		budget_collect(&check->spending, &check->rules, &check->comparison, &tree, trace,
			       &check->filter);
	else
		tree_collect(&tree, trace, &check->filter);
	check->comparison.sides[AFTER].times.is_net = check->filter.is_net;
	collect_run(&check->comparison, AFTER, trace, &tree, &check->rules);
	call_sites_collect(&check->comparison, trace, &check->filter, &tree);
	conditions_describe(&check->comparison, AFTER, trace, settings, check_command.tables);

	bool is_fit = can_judge(check, trace, &tree);

	if (check->comparison.sides[AFTER].runs == 1) {
		filter_find_unused(&check->filter, trace, command_say);
		times_warn_of_threshold(&check->filter, trace);
	}
	if (trace->has_end && trace->status) {
		AUTO_FREE char *ending = describe_ending(trace->status);

		verdict_note(&check->verdict, "the program %s, so it may have made fewer calls",
			     ending);
	}
	return is_fit;
}

/* A timed command first runs once more, to warm the caches. */
static bool read_runs(struct check *check)
{
	for (uint64_t run = check->rules.times.count ? 0 : 1; run <= check->runs; run++) {
		if (check->records && !record(check))
			return false;
		if (check->verdict.failures.count)
			break;
		if (run && !read_run(check))
			return false;
	}
	return true;
}

static void note_varying(struct check *check)
{
	const struct compared_function *functions = check->comparison.functions.items;
	size_t count = 0;

	array_for_each(edge, &check->comparison.edges)
		if (edge->varies[AFTER] && count++ < MAX_NAMED_VARYING)
			verdict_note(
				&check->verdict,
				"the calls of %s%s%s differ between runs, and will not be judged",
				functions[edge->callee].name, edge->caller ? " by " : "",
				functions[edge->caller].name);
	if (count > MAX_NAMED_VARYING)
		verdict_note(&check->verdict, "the baseline marks %zu more as varying",
			     count - MAX_NAMED_VARYING);
}

/* A pass says little if the baseline is of another program, or if its times were not looked at. */
static void note_unjudged(struct check *check)
{
	bool has_own = false, shares_own = false;

	array_for_each(function, &check->comparison.functions) {
		bool is_own = function->places[BEFORE] == PLACE_PROJECT &&
			      strcmp(function->name, MAIN_BODY) != 0;

		has_own |= is_own;
		shares_own |= is_own && function->is_seen[AFTER];
	}
	if (has_own && !shares_own)
		verdict_note(&check->verdict,
			     "none of the project's functions in %s was called; is it the "
			     "baseline of this program?",
			     check->baseline);
	if (comparison_has_timed(&check->comparison, BEFORE) && !check->rules.times.count)
		verdict_note(&check->verdict, "the times in %s are judged only with a time rule",
			     check->baseline);
}

static bool has_rule(const struct rules *rules, const char *name)
{
	return rules_ignore(rules, name, NULL) || tolerance_find(&rules->tolerances, name, NULL) ||
	       tolerance_find(&rules->times, name, NULL);
}

static void note_former_names(struct check *check)
{
	const struct comparison *comparison = &check->comparison;

	array_for_each(folded, &comparison->folded) {
		if (has_rule(&check->rules, folded->name) &&
		    !has_rule(&check->rules, folded->former)) {
			verdict_note(&check->verdict,
				     "a rule for %s has no effect, as the baseline counts it with "
				     "other functions under its former name; run --update",
				     folded->name);
			break;
		}
	}
	if (comparison->sides[BEFORE].corrects_names && !comparison->sides[AFTER].corrects_names)
		verdict_note(&check->verdict,
			     "the trace is from an older xtrace than the baseline, "
			     "and names some functions otherwise; record it again");
}

static bool judge(struct check *check)
{
	struct comparison *comparison = &check->comparison;
	bool compares = check->baseline && !check->settings->update;

	if (compares)
		exclusions_mark(comparison, &check->rules);
	comparison_finish(comparison, false);
	judge_budgets(&check->verdict, comparison, &check->rules, &check->spending);
	if (!judge_times(&check->verdict, comparison, &check->rules, &check->error))
		return false;
	if (compares)
		judge_calls(&check->verdict, comparison, &check->rules);
	verdict_sort(&check->verdict, comparison);
	unmatched_find(comparison, &check->rules, command_say);

	if (exclusions_has_other_minor(comparison))
		verdict_note(
			&check->verdict,
			"the baseline is from Python %s and the trace from %s, so functions of "
			"the standard library that only one has are not judged",
			comparison->sides[BEFORE].python, comparison->sides[AFTER].python);
	if (compares) {
		note_unjudged(check);
		note_former_names(check);
	}
	if (!check->settings->update)
		return true;
	if (check->verdict.failures.count) {
		verdict_note(&check->verdict, "a rule is broken, so no baseline is stored");
		return true;
	}
	note_varying(check);
	check->verdict.updated = check->baseline;
	return baseline_write(comparison, check->baseline, &check->error);
}

static bool print(struct check *check)
{
	const struct settings *settings = &check->settings->common;
	struct terminal *terminal = terminal_open(&settings->terminal);
	struct compared_view view =
		compared_view_new(&terminal->out, settings->output ? VIEW_TEXT : settings->format,
				  &check->comparison, check->settings->top);

	verdict_print(&view, &check->verdict);

	bool written = terminal_close(terminal, &check->error);

	for (size_t i = 0; i < check->verdict.notes.count; i++)
		command_say("%s%s", check->verdict.notes.items[i], check->verdict.hints.items[i]);
	if (!written || !settings->output)
		return written;

	struct outfile *file = outfile_open(settings->output, &check->error);

	if (!file)
		return false;
	view = compared_view_new(&file->out, settings->format, &check->comparison, view.top);
	verdict_print(&view, &check->verdict);
	return outfile_close(file, &check->error);
}

static int run(struct settings *settings)
{
	struct check check = { .settings = (struct check_settings *)settings };

	comparison_init(&check.comparison);

	bool judged = prepare(&check) && read_runs(&check) &&
		      (check.verdict.failures.count || judge(&check)) && print(&check);
	int status = !judged ? STATUS_USAGE : check.verdict.failures.count ? STATUS_REGRESSION : 0;

	if (!judged && *check.error.text)
		command_say("%s", check.error.text);
	verdict_free(&check.verdict);
	spending_free(&check.spending);
	comparison_free(&check.comparison);
	rules_free(&check.rules);
	return status;
}

const struct subcommand check_command = {
	.name = "check",
	.summary = "fail if calls have risen above a baseline or a budget",
	.usage = "xtrace check [OPTIONS] --update BASELINE [-- COMMAND [ARGS]]\n"
		 "       xtrace check [OPTIONS] [BASELINE] [-- COMMAND [ARGS]]",
	.examples = "  xtrace check --update calls.baseline -- pytest -q\n"
		    "  xtrace check calls.baseline --rules calls.rules -- pytest -q\n"
		    "  xtrace check --budget 'db.query 3 under checkout' --forbid time.sleep\n"
		    "  xtrace check --exact --format markdown -d after.data calls.baseline\n",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, times_options,
						      record_options, terminal_options, NULL },
	.settings_size = sizeof(struct check_settings),
	.takes_words = true,
	.run = run,
};
