#include "utils/view/report.h"
#include "cmds/command.h"

static const struct option_row options[] = {
	{ 's', "sort", "KEY", OPTION_CHOICE, SETTING(report.key), "the order", stats_key_names },
	{ 0, "top", "N", OPTION_COUNT, SETTING(report.top), "only the first N rows", NULL },
	{ 0, "group-by", "WHAT", OPTION_CHOICE, SETTING(report.group), "a row per",
	  stats_group_names },
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write", table_formats },
	{ 0 },
};

static void print(struct output *out, struct trace *trace, struct settings *settings)
{
	struct waits *waits = waits_load(trace);
	AUTO(stats_free) struct stats stats = { 0 };

	stats_collect(&stats, trace, &settings->filter, settings->report.group, waits);
	stats_sort(&stats, settings->report.key);
	report_print(out, trace, &stats, settings->format, settings->report.top);
	waits_free(waits);
}

static int run(struct settings *settings)
{
	settings->needs_waits = settings->report.key >= STATS_CPU ? "CPU times to sort by" : NULL;
	settings->prefers_net = settings->format == VIEW_TEXT;
	settings->is_bare = settings->format == VIEW_CSV;
	return command_read(settings, print);
}

const struct subcommand report_command = {
	.name = "report",
	.summary = "add up calls and times by function",
	.usage = "xtrace report [OPTIONS]",
	.examples = "  xtrace report --sort self --top 20\n"
		    "  xtrace report --sort self-cpu\n"
		    "  xtrace report --group-by package\n"
		    "  xtrace report -F 'shop.checkout' --format csv > checkout.csv\n",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, times_options,
						      terminal_options, NULL },
	.run = run,
};
