#include "cmds/command.h"
#include "utils/base/outfile.h"
#include "utils/base/units.h"
#include "utils/page/browser.h"
#include "utils/page/page.h"

#define DEFAULT_OUTPUT "xtrace.html"

struct outcome {
	bool is_written;
	bool is_for_browser;
	struct page_result page;
	struct error error;
};

struct view_settings {
	struct settings common;
	struct page_options page;
	bool no_open;
	struct outcome *outcome;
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
	ARRAY(char) bytes = { 0 };

	array_for_each(word, words)
		array_append(&bytes, *word, strlen(*word) + 1);

	char *line = bytes.count ? text_join_words(bytes.items, bytes.count) : memory_string("");

	free(bytes.items);
	return line;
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

static bool write_page(const struct view_settings *settings, struct trace *trace,
		       struct trace *before)
{
	struct outcome *outcome = settings->outcome;
	struct outfile *file = outfile_open(settings->common.output, &outcome->error);

	if (!file)
		return false;
	outcome->is_for_browser = file->target && !file->out.gzip;
	if (page_write(&file->out, trace, before, &settings->page, &outcome->page, &outcome->error))
		return outfile_close(file, &outcome->error);
	outfile_discard(file);
	return false;
}

static void view(struct output *unused, struct trace *trace, const struct settings *common)
{
	const struct view_settings *settings = (const struct view_settings *)common;
	const string_array *words = &common->record.arguments;
	struct outcome *outcome = settings->outcome;

	(void)unused;
	if (words->count < 2) {
		outcome->is_written = write_page(settings, trace, NULL);
		return;
	}

	struct trace *before = trace_open(words->items[0], &outcome->error);

	if (!before)
		return;
	before->on_progress = trace->on_progress;
	before->progress_context = trace->progress_context;
	outcome->is_written = filter_fits(&common->filter, before, &outcome->error) &&
			      write_page(settings, trace, before);
	command_warn_of_gaps(before);
	trace_close(before);
}

static int run(struct settings *common)
{
	struct view_settings *settings = (struct view_settings *)common;
	const string_array *words = &common->record.arguments;
	struct outcome outcome = { 0 };

	if (words->count > 2) {
		command_say("give one data directory, or two to compare; see xtrace view --help");
		return STATUS_USAGE;
	}

	char *given = join_options(&common->record.as_given);

	if (words->count)
		common->directory = *array_last(words);
	if (!common->output)
		common->output = DEFAULT_OUTPUT;
	common->terminal.no_pager = true;
	settings->page.filter = &common->filter;
	settings->page.words = given;
	settings->outcome = &outcome;

	int status = command_read(common, view);

	free(given);
	if (status)
		return status;
	if (!outcome.is_written) {
		command_say("%s", outcome.error.text);
		return STATUS_USAGE;
	}
	tell_of_page(common->output, &outcome.page);

	/* The page is there, so this is no failure. */
	if (outcome.is_for_browser && !settings->no_open &&
	    !browser_open(common->output, &outcome.error))
		command_say("%s", outcome.error.text);
	return 0;
}

const struct subcommand view_command = {
	.name = "view",
	.summary = "write a page with a timeline, flame graphs and a table",
	.usage = "xtrace view [OPTIONS] [DIR]\n"
		 "       xtrace view [OPTIONS] BEFORE AFTER",
	.examples = "  xtrace view\n"
		    "  xtrace view --own-code --no-source -o checkout.html\n"
		    "  xtrace view xtrace.data.old xtrace.data\n",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, NULL },
	.settings_size = sizeof(struct view_settings),
	.takes_words = true,
	.directory_word = 1,
	.run = run,
};
