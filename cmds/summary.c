#include "utils/view/summary.h"
#include "cmds/shared_words.h"
#include "cmds/weights.h"

static const char *const format_names[] = { "text", "json", "markdown", NULL };
static const enum view_format formats[] = { VIEW_TEXT, VIEW_JSON, VIEW_MARKDOWN };

static const struct option_row options[] = {
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write", format_names },
	{ 0 },
};

static void print(struct output *out, struct trace *trace, struct settings *settings)
{
	AUTO_FREE string_array words = shared_words_find(&summary_command, settings);
	AUTO(summary_free) struct summary summary = { 0 };

	weights_load(settings, trace, false);
	summary_collect(&summary, trace, &settings->filter, &words);
	summary_print(out, &summary, formats[settings->format]);
}

static int run(struct settings *settings)
{
	settings->prefers_net = formats[settings->format] != VIEW_JSON;
	settings->is_brief = formats[settings->format] == VIEW_TEXT;
	settings->shows_samples = true;
	return command_read(settings, print);
}

const struct subcommand summary_command = {
	.name = "summary",
	.summary = "show on one screen where the time went, and what looks wrong",
	.usage = "xtrace summary [OPTIONS]",
	.examples = "  xtrace summary\n"
		    "  xtrace summary -F shop.views.checkout\n"
		    "  xtrace summary --format markdown >> \"$GITHUB_STEP_SUMMARY\"\n",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, times_options,
						      sample_options, terminal_options, NULL },
	.run = run,
};
