#include <sys/stat.h>
#include <unistd.h>

#include "cmds/against.h"
#include "cmds/check_recording.h"
#include "cmds/times.h"
#include "utils/base/outfile.h"
#include "utils/gate/baseline.h"
#include "utils/view/verdict_ci.h"

#define STATUS_REGRESSION 1
#define DEFAULT_TIMED_RUNS 5

#define CHECK(field) offsetof(struct check_settings, field)

static const struct option_row options[] = {
	{ 0, "update", NULL, OPTION_FLAG, CHECK(update), "store the baseline", NULL },
	{ 0, "against", "GIT_REF", OPTION_STRING, CHECK(against),
	  "compare with a run of this commit, not with a baseline", NULL },
	{ 0, "exact", NULL, OPTION_FLAG, CHECK(exact), "demand the same call graph", NULL },
	{ 0, "all-code", NULL, OPTION_FLAG, CHECK(all_code), "also judge calls inside libraries",
	  NULL },
	{ 0, "rules", "FILE", OPTION_LIST, CHECK(files), "read rules from FILE, one a line", NULL },
	{ 0, "tolerance", "RULE", OPTION_LIST, CHECK(tolerances),
	  "the rise to allow: '[PATTERN] 20%+3'", NULL },
	{ 0, "budget", "RULE", OPTION_LIST, CHECK(budgets),
	  "the most calls or bytes: 'PATTERN 20|5MB [under PATTERN]'", NULL },
	{ 0, "forbid", "RULE", OPTION_LIST, CHECK(forbids),
	  "no call at all: 'PATTERN [under PATTERN]'", NULL },
	{ 0, "ignore", "PATTERN", OPTION_LIST, CHECK(ignores),
	  "leave these functions out of the comparison", NULL },
	{ 0, "external", "RULE", OPTION_LIST, CHECK(externals),
	  "these calls leave the process: 'PATTERN [KIND]'", NULL },
	{ 0, "time", "RULE", OPTION_LIST, CHECK(times), "also judge time: 'PATTERN [10%+1ms]'",
	  NULL },
	{ 0, "runs", "N", OPTION_COUNT, CHECK(runs), "run the command N times", NULL },
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write",
	  verdict_format_names },
	{ 'o', "output", "FILE", OPTION_STRING, SETTING(output),
	  "write that to FILE, and text to standard output", NULL },
	{ 0, "top", "N", OPTION_COUNT, CHECK(top), "only the first N failures", NULL },
	{ 0, "", "COMMAND", OPTION_REST, CHECK(command), "record this first", NULL },
	{ 0 },
};

struct check {
	struct judging judging; /* its error is empty if record_program() has told of it */
	bool records;
	uint64_t runs;
};

static bool is_same_file(const char *left, const char *right)
{
	struct stat a, b;

	if (stat(left, &a) != 0 || stat(right, &b) != 0)
		return strcmp(left, right) == 0;
	return S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Whether the verdict would be written over the baseline or the rules. */
static bool spoils_a_file(const struct judging *judging)
{
	const char *output = judging->settings->common.output;

	if (!output)
		return false;
	array_for_each(path, &judging->settings->files)
		if (is_same_file(output, *path))
			return true;
	return judging->baseline && !judging->settings->against &&
	       is_same_file(output, judging->baseline);
}

/* Returns NULL, or what is wrong with the command line. */
static const char *find_misuse(const struct check *check)
{
	const struct check_settings *settings = check->judging.settings;
	AUTO_FREE string_array recording = check_given_words(
		&check->judging, (const struct option_row *const[]){ record_options, NULL });
	bool is_timed = check->judging.rules.times.count;

	if (settings->common.record.arguments.count > 1)
		return "give one baseline, and put a command or a script after --";
	if (settings->against && (settings->update || settings->common.record.arguments.count))
		return "--against takes the place of a baseline, and so of --update";
	if (settings->against && !check->records)
		return "--against needs a command, after --";
	if (!check->judging.baseline &&
	    (settings->update || settings->exact || settings->times.count ||
	     !check->judging.rules.budgets.count))
		return "give a baseline, or only budgets and forbidden calls";
	if (spoils_a_file(&check->judging))
		return "-o is for the verdict, and would overwrite the baseline or the rules";
	if (!check->records && (recording.count || settings->runs))
		return "--runs and the options of xtrace record need a command, after --";
	if (!check->records && is_timed && check->judging.baseline)
		return "a time rule needs repeated runs, so give a command after --";
	if (check->runs < JUDGE_MIN_RUNS && is_timed && check->judging.baseline)
		return "a time rule needs --runs 3 or more, to measure the noise";
	return NULL;
}

/* Finds the mistakes that it can before the command has taken its time. */
static bool prepare(struct check *check, const struct check_settings *settings)
{
	const struct record_options *record = &settings->common.record;
	const char *baseline = record->arguments.count ? record->arguments.items[0] : NULL;
	struct judging *judging = &check->judging;

	if (!judging_begin(judging, settings, baseline ? baseline : settings->against))
		return false;
	check->records = settings->command.count || record->module || record->code;
	check->runs = settings->runs		   ? settings->runs
		      : judging->rules.times.count ? DEFAULT_TIMED_RUNS
						   : 1;
	if (!judging->rules.times.count)
		times_warn_ignored(&settings->common, "there is no time rule");
	if (find_misuse(check))
		return error_set(&judging->error, "%s; see xtrace check --help",
				 find_misuse(check));

	/* The order of a set decides how many calls some programs make. */
	setenv("PYTHONHASHSEED", "0", 0);
	if (!baseline)
		return true;
	if (settings->update)
		return baseline_may_replace(baseline, &judging->error);
	if (access(baseline, F_OK) != 0)
		return error_set(&judging->error, "there is no baseline %s; make it with --update",
				 baseline);
	return baseline_read(&judging->comparison, BEFORE, baseline, &judging->error) &&
	       judging_follow_baseline(judging);
}

static bool read_run(struct judging *judging)
{
	AUTO(trace_close_at)
	struct trace *trace = command_open(&judging->settings->common, &judging->error);

	return trace && judging_add_run(judging, trace);
}

/* A timed command first runs once more, to warm the caches. */
static bool read_runs(struct check *check)
{
	if (check->judging.settings->against)
		return against_read_runs(&check->judging, check->runs);
	for (uint64_t run = check->judging.rules.times.count ? 0 : 1; run <= check->runs; run++) {
		if (check->records &&
		    !check_record_after(&check->judging, check->judging.settings->common.directory))
			return false;
		if (check->judging.verdict.failures.count)
			break;
		if (run && !read_run(&check->judging))
			return false;
	}
	return true;
}

static bool judge(struct judging *judging)
{
	return judging_conclude(judging) &&
	       (!judging->verdict.updated ||
		baseline_write(&judging->comparison, judging->baseline, &judging->error));
}

static bool print(struct judging *judging)
{
	const struct settings *settings = &judging->settings->common;
	struct terminal *terminal = terminal_open(&settings->terminal);
	int format = settings->output ? VIEW_TEXT : settings->format;
	uint64_t top = judging->settings->top;

	verdict_print_as(&terminal->out, format, &judging->comparison, &judging->verdict, top);

	bool written = terminal_close(terminal, &judging->error);

	for (size_t i = 0; i < judging->verdict.notes.count && !verdict_logs_notes(format); i++)
		command_say("%s%s", judging->verdict.notes.items[i],
			    judging->verdict.hints.items[i]);
	if (!written || !settings->output)
		return written;

	struct outfile *file = outfile_open(settings->output, &judging->error);

	if (!file)
		return false;
	verdict_print_as(&file->out, settings->format, &judging->comparison, &judging->verdict,
			 top);
	return outfile_close(file, &judging->error);
}

static int run(struct settings *settings)
{
	struct check check;
	struct judging *judging = &check.judging;
	bool judged = prepare(&check, (struct check_settings *)settings) && read_runs(&check) &&
		      (judging->verdict.failures.count || judge(judging)) && print(judging);
	int status = !judged			       ? STATUS_USAGE
		     : judging->verdict.failures.count ? STATUS_REGRESSION
						       : 0;

	if (!judged && *judging->error.text)
		command_say("%s", judging->error.text);
	judging_free(judging);
	return status;
}

const struct subcommand check_command = {
	.name = "check",
	.summary = "fail if calls have risen above a baseline or a budget",
	.usage = "xtrace check [OPTIONS] --update BASELINE [-- COMMAND [ARGS]]\n"
		 "       xtrace check [OPTIONS] [BASELINE] [-- COMMAND [ARGS]]\n"
		 "       xtrace check [OPTIONS] --against GIT_REF -- COMMAND [ARGS]",
	.examples = "  xtrace check --update calls.baseline -- pytest -q\n"
		    "  xtrace check calls.baseline --rules calls.rules -- pytest -q\n"
		    "  xtrace check --against main -- pytest -q\n"
		    "  xtrace check --budget 'db.query 3 under checkout' --forbid time.sleep\n"
		    "  xtrace check --exact --format markdown -d after.data calls.baseline\n",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, times_options,
						      record_options, terminal_options, NULL },
	.settings_size = sizeof(struct check_settings),
	.takes_words = true,
	.run = run,
};
