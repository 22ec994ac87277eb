#include "utils/view/slowest.h"
#include "cmds/command.h"
#include "cmds/shared_words.h"
#include "utils/trace/logical.h"
#include "utils/trace/suggest.h"

#define DEFAULT_TOP 10

struct slowest_settings {
	struct settings common;
	struct error refusal;
};

static const struct option_row options[] = {
	{ 0, "top", "N", OPTION_COUNT, SETTING(report.top), "list N calls (default: 10)", NULL },
	{ 0 },
};

static void explain_absence(struct error *error, const struct trace *trace, const char *wanted,
			    bool is_regex, bool is_known)
{
	if (is_known && trace->threshold)
		error_set(error,
			  "no call of '%s' begins in what record -t and the filters leave of %s",
			  wanted, trace->directory);
	else if (is_known)
		error_set(error, "no call of '%s' begins in what the filters leave of %s", wanted,
			  trace->directory);
	else if (filter_check(&(struct filter){ .only = { &wanted, 1, 1 }, .regex = is_regex },
			      error))
		error_set(error, "no function matches '%s'%s", wanted,
			  suggest_function(trace, wanted, is_regex, SUGGEST_REPORT).text);
}

static void print(struct output *out, struct trace *trace, struct settings *settings)
{
	struct error *refusal = &((struct slowest_settings *)settings)->refusal;
	const char *wanted = settings->record.arguments.items[0];
	struct filter filter = settings->filter;
	AUTO_FREE bool *is_wanted = memory_zeroed(trace->functions.count, sizeof(bool));
	AUTO(slowest_free) struct slowest slowest = { 0 };
	AUTO(contrast_free) struct contrast contrast = { 0 };
	bool is_known = filter_find_functions(trace, wanted, filter.regex, is_wanted);

	filter.awaits |= logical_is_of_use(trace);
	if (is_known && !filter_prepare(&filter, trace, refusal))
		return;
	if (is_known)
		slowest_collect(&slowest, trace, &filter, is_wanted,
				settings->report.top ? settings->report.top : DEFAULT_TOP);
	if (slowest.dropped && !slowest.calls.count) {
		error_set(refusal,
			  "no call of '%s' was slow enough for --keep-slow to keep it; xtrace "
			  "report has the times of those that it dropped",
			  wanted);
		return;
	}
	if (!slowest.count) {
		explain_absence(refusal, trace, wanted, filter.regex, is_known);
		return;
	}

	AUTO_FREE char *choice = shared_words_choose_trace(settings);
	AUTO_FREE char *words =
		memory_format("%s%s", choice,
			      filter.awaits && !logical_has_suspensions(trace) ? " --awaits" : "");

	contrast_collect(&contrast, &slowest, trace, &filter);
	slowest_print(out, trace, &slowest, &contrast, settings->format, filter.is_net, words);
	if (trace->runs_dropped_by && logical_has_suspensions(trace))
		command_say("the trace was recorded with %s, so a coroutine is timed only until it "
			    "first awaits",
			    trace->runs_dropped_by);
}

static int run(struct settings *settings)
{
	const string_array *words = &settings->record.arguments;
	const struct error *refusal = &((struct slowest_settings *)settings)->refusal;

	if (!words->count)
		return command_fail("slowest needs a function's name, or a pattern; xtrace summary "
				    "names those that have outliers");
	if (command_refuses_more_functions(words))
		return STATUS_USAGE;
	settings->prefers_net = settings->format == VIEW_TEXT;

	int status = command_read(settings, print);

	return *refusal->text ? command_fail("%s", refusal->text) : status;
}

const struct subcommand slowest_command = {
	.name = "slowest",
	.summary = "list a function's slowest calls, and show why the slowest was slow",
	.usage = "xtrace slowest [OPTIONS] PATTERN",
	.examples = "  xtrace slowest shop.views.checkout\n"
		    "  xtrace slowest 'shop.views.*' --top 3 --format json\n",
	.tables = (const struct option_row *const[]){ directory_options, options,
						      text_or_json_options, filter_options,
						      reading_filter_options, times_options,
						      terminal_options, NULL },
	.settings_size = sizeof(struct slowest_settings),
	.takes_words = true,
	.run = run,
};
