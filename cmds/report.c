#include "utils/view/report.h"
#include "cmds/command.h"

struct report_settings {
	struct settings common;
	bool *lacks_cpu;
};

static const char *const formats[] = { "text", "json", "csv", NULL };

static const struct option_row options[] = {
	{ 's', "sort", "KEY", OPTION_CHOICE, SETTING(report.key), "the order", stats_key_names },
	{ 0, "top", "N", OPTION_COUNT, SETTING(report.top), "only the first N rows", NULL },
	{ 0, "group-by", "WHAT", OPTION_CHOICE, SETTING(report.group), "a row per",
	  stats_group_names },
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write", formats },
	{ 0 },
};

static void print(struct output *out, struct trace *trace, const struct settings *settings)
{
	struct waits *waits = waits_load(trace);
	struct stats stats;

	if (!waits && settings->report.key >= STATS_CPU) {
		*((const struct report_settings *)settings)->lacks_cpu = true;
		command_say("%s has no CPU times to sort by; record it with --waits", trace->directory);
		return;
	}
	stats_collect_with_cpu(&stats, trace, &settings->filter, settings->report.group, waits);
	waits_free(waits);
	stats_sort(&stats, settings->report.key);
	report_print(out, trace, &stats, settings->format, settings->report.top);
	stats_free(&stats);
}

static int run(struct settings *settings)
{
	bool lacks_cpu = false;

	((struct report_settings *)settings)->lacks_cpu = &lacks_cpu;

	int status = command_read(settings, print);

	return lacks_cpu ? STATUS_USAGE : status;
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
						      reading_filter_options, terminal_options,
						      NULL },
	.settings_size = sizeof(struct report_settings),
	.run = run,
};
