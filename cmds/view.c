#include "cmds/command.h"
#include "utils/base/outfile.h"
#include "utils/base/units.h"
#include "utils/page/browser.h"
#include "utils/page/page.h"
#include "utils/view/progress.h"

#define DEFAULT_OUTPUT "xtrace.html"

struct view_settings {
	struct settings common;
	struct page_options page;
	bool no_open;
};

#define VIEW_SETTING(field) offsetof(struct view_settings, field)

static const struct option_row options[] = {
	{ 'o', "output", "FILE", OPTION_STRING, SETTING(output),
	  "the page to write (default: " DEFAULT_OUTPUT ")", NULL },
	{ 0, "no-open", NULL, OPTION_FLAG, VIEW_SETTING(no_open), "do not start a browser", NULL },
	{ 0, "no-source", NULL, OPTION_FLAG, VIEW_SETTING(page.no_source),
	  "leave the functions' source code out", NULL },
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
	if (result->sources)
		command_say("wrote %s (%s), with the source of %zu function%s; --no-source leaves "
			    "it out",
			    path, units_size(result->size).text, result->sources,
			    result->sources == 1 ? "" : "s");
	else
		command_say("wrote %s (%s)", path, units_size(result->size).text);
}

static bool view(struct view_settings *settings, struct trace *trace, struct trace *before,
		 struct error *error)
{
	const char *path = settings->common.output ? settings->common.output : DEFAULT_OUTPUT;
	struct outfile *file = outfile_open(path, error);

	if (!file)
		return false;

	bool is_for_browser = file->target && !file->out.gzip;
	char *words = join_options(&settings->common.record.as_given);
	struct page_result result;

	settings->page.filter = &settings->common.filter;
	settings->page.words = words;

	bool fits = page_write(&file->out, trace, before, &settings->page, &result, error);

	free(words);
	if (!fits)
		outfile_discard(file);
	if (!fits || !outfile_close(file, error))
		return false;
	filter_find_unused(&settings->common.filter, trace, command_say);
	if (before)
		command_warn_of_gaps(before);
	command_warn_of_gaps(trace);
	tell_of_page(path, &result);

	/* The page is there, so this is no failure. */
	if (is_for_browser && !settings->no_open && !browser_open(path, error))
		command_say("%s", error->text);
	return true;
}

static int run(struct settings *settings)
{
	const string_array *words = &settings->record.arguments;
	struct trace *trace = NULL, *before = NULL;
	struct error error;

	if (words->count > 2) {
		command_say("give one data directory, or two to compare; see xtrace view --help");
		return STATUS_USAGE;
	}
	if (words->count < 2 || (before = trace_open(words->items[0], &error)))
		trace = trace_open(words->count ? *array_last(words) : settings->directory, &error);

	bool done = trace && view((struct view_settings *)settings, trace, before, &error);

	if (!done)
		command_say("%s", error.text);
	if (trace)
		trace_close(trace);
	if (before)
		trace_close(before);
	return done ? 0 : STATUS_USAGE;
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
	.run = run,
};
