#include "cmds/samples.h"
#include "cmds/shared_words.h"
#include "cmds/times.h"
#include "cmds/weights.h"
#include "utils/analysis/times.h"
#include "utils/base/outfile.h"
#include "utils/base/units.h"
#include "utils/page/browser.h"
#include "utils/page/page.h"

#define DEFAULT_OUTPUT "xtrace.html"

struct view_settings {
	struct settings common;
	struct page_options page;
	bool no_open;

	/* What came of writing the page. */
	bool is_written;
	bool is_for_browser;
	struct page_result result;
	struct error error;
};

#define VIEW_SETTING(field) offsetof(struct view_settings, field)

static const struct option_row options[] = {
	{ 'o', "output", "FILE", OPTION_STRING, SETTING(output),
	  "the page to write (default: " DEFAULT_OUTPUT ")", NULL },
	{ 0, "no-open", NULL, OPTION_FLAG, VIEW_SETTING(no_open), "do not start a browser", NULL },
	{ 0, "no-source", NULL, OPTION_FLAG, VIEW_SETTING(page.no_source),
	  "leave the functions' source code out", NULL },
	{ 0, "no-values", NULL, OPTION_FLAG, VIEW_SETTING(page.no_values),
	  "leave recorded arguments and results out", NULL },
	{ 0, "no-waits", NULL, OPTION_FLAG, VIEW_SETTING(page.no_waits),
	  "leave out the waits of a trace that has them", NULL },
	{ 0, "max-size", "SIZE", OPTION_SIZE, VIEW_SETTING(page.max_size),
	  "keep less detail, to fit in this (default: 20M)", NULL },
	{ 0 },
};

/* Malloc'd. */
static char *join_options(const string_array *words)
{
	AUTO_FREE ARRAY(char) bytes = { 0 };

	array_for_each(word, words)
		array_append(&bytes, *word, strlen(*word) + 1);
	return bytes.count ? text_join_words(bytes.items, bytes.count) : memory_string("");
}

static void tell_of_page(const char *path, const struct page_result *result)
{
	if (strcmp(path, "-") == 0)
		path = "the page";
	command_say("wrote %s (%s)", path, units_size(result->size).text);
	if (result->sources)
		command_say("it holds the source of %zu function%s, which --no-source leaves out",
			    result->sources, result->sources == 1 ? "" : "s");
	if (result->valued_calls)
		command_say("it holds the values of %zu call%s, which --no-values leaves out",
			    result->valued_calls, result->valued_calls == 1 ? "" : "s");
}

static bool write_page(struct view_settings *settings, struct trace *trace, struct trace *before)
{
	struct outfile *file = outfile_open(settings->common.output, &settings->error);

	if (!file)
		return false;
	settings->is_for_browser = file->target && !file->out.gzip;
	if (page_write(&file->out, trace, before, &settings->page, &settings->result,
		       &settings->error))
		return outfile_close(file, &settings->error);
	outfile_discard(file);
	return false;
}

static void view(struct output *unused UNUSED, struct trace *trace, struct settings *common)
{
	struct view_settings *settings = (struct view_settings *)common;
	const string_array *words = &common->record.arguments;

	if (words->count < 2) {
		settings->is_written =
			weights_load(common, trace, common->graph.weight != WEIGHT_TIME) &&
			write_page(settings, trace, NULL);
		return;
	}

	AUTO(trace_close_at) struct trace *before = trace_open(words->items[0], &settings->error);

	if (!before)
		return;
	before->on_progress = trace->on_progress;
	before->progress_context = trace->progress_context;
	common->filter.is_net &= before->has_weights;
	settings->is_written = filter_prepare(&common->filter, before, &settings->error) &&
			       write_page(settings, trace, before);
	if (trace->has_weights != before->has_weights)
		command_say(TIMES_MIXED_NOTE);
	times_warn(common, before);
	samples_tell_of_comparison(before, trace);
	command_warn_of_gaps(before);
}

static int run(struct settings *common)
{
	struct view_settings *settings = (struct view_settings *)common;
	const string_array *words = &common->record.arguments;

	if (words->count > 2)
		return command_fail(
			"give one data directory, or two to compare; see xtrace view --help");
	if (!weights_choose(&view_command, common))
		return STATUS_USAGE;
	if (words->count == 2 && common->graph.weight != WEIGHT_TIME)
		return command_fail(
			"two traces are compared by time; --weight and --at-peak are for one");

	AUTO_FREE char *given = join_options(&common->record.as_given);

	if (words->count)
		common->directory = *array_last(words);
	if (!common->output)
		common->output = DEFAULT_OUTPUT;
	common->terminal.no_pager = true;
	common->prefers_net = true;
	common->shows_samples = words->count < 2;
	settings->page.filter = &common->filter;
	settings->page.words = given;
	settings->page.weight = common->graph.weight;

	AUTO_FREE string_array reading_words = shared_words_find(&view_command, common);

	settings->page.reading_words = &reading_words;

	int status = command_read(common, view);

	if (status)
		return status;
	if (!settings->is_written)
		return command_fail("%s", settings->error.text);
	tell_of_page(common->output, &settings->result);

	/* The page is there, so this is no failure. */
	if (settings->is_for_browser && !settings->no_open &&
	    !browser_open(common->output, &settings->error))
		command_say("%s", settings->error.text);
	return 0;
}

const struct subcommand view_command = {
	.name = "view",
	.summary = "write a page with a summary, a timeline and flame graphs",
	.usage = "xtrace view [OPTIONS] [DIR]\n"
		 "       xtrace view [OPTIONS] BEFORE AFTER",
	.examples = "  xtrace view\n"
		    "  xtrace view --own-code --no-source -o checkout.html\n"
		    "  xtrace view xtrace.data.old xtrace.data\n",
	.tables = (const struct option_row *const[]){ directory_options, options, weight_options,
						      filter_options, reading_filter_options,
						      times_options, sample_options, NULL },
	.settings_size = sizeof(struct view_settings),
	.takes_words = true,
	.directory_word = 1,
	.run = run,
};
