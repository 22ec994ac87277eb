#include "utils/view/report.h"
#include "cmds/command.h"
#include "cmds/grouping.h"
#include "cmds/weights.h"
#include "utils/analysis/balance.h"
#include "utils/analysis/elapsed.h"
#include "utils/trace/places.h"

struct report_settings {
	struct settings common;
	struct argument_findings findings;
	struct import_findings imports;
	bool lacks_imports;
};

static const struct option_row options[] = {
	{ 's', "sort", "KEY", OPTION_CHOICE, SETTING(report.key), "the order", stats_key_names },
	{ 0, "top", "N", OPTION_COUNT, SETTING(report.top), "only the first N rows", NULL },
	{ 0, "group-by", "WHAT", OPTION_NAMING, SETTING(report.group), "a row per",
	  stats_group_names },
	AT_PEAK_OPTION,
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write", table_formats },
	{ 0 },
};

static void print(struct output *out, struct trace *trace, struct settings *settings)
{
	struct report_settings *own = (struct report_settings *)settings;
	struct argument_findings *findings = &own->findings;
	const struct option_naming *group = &settings->report.group;

	if (group->choice == STATS_BY_LINE && !trace->sites.count) {
		settings->has_failed = true;
		command_say("%s has no lines to group by; record it with --call-sites",
			    trace->directory);
		return;
	}
	if (group->choice == STATS_BY_RANK && !places_have_ranks(trace)) {
		settings->has_failed = true;
		command_say("%s has no ranks to group by; record it under mpirun, srun or torchrun",
			    trace->directory);
		return;
	}
	if (!weights_load(settings, trace,
			  settings->at_peak || stats_key_is_size(settings->report.key)))
		return;

	/* CPU times are read off one thread's clock, which the logical tree does not follow. */
	struct waits *waits =
		settings->filter.awaits && trace->await_function ? NULL : waits_load(trace);
	AUTO(stats_free) struct stats stats = { 0 };
	AUTO(balance_free) struct balance balance = { 0 };

	if (group->name)
		arguments_collect(&stats, findings, trace, &settings->filter, group->name, waits);
	else if (group->choice == STATS_BY_IMPORT)
		imports_collect(&stats, &own->imports, trace, &settings->filter, waits);
	else
		stats_collect_with_bytes(&stats, trace, &settings->filter, group->choice, waits);
	elapsed_add(&stats, trace, &settings->filter);
	if (group->choice == STATS_BY_FUNCTION || group->choice == STATS_BY_RANK) {
		balance_collect(&balance, trace, &settings->filter);
		stats.balance = &balance;
	}
	if (settings->report.key == STATS_ELAPSED && !stats.has_elapsed)
		command_say(
			"the rows are in the order of their totals, as %s",
			trace->threshold ? "a trace that was recorded with -t has no elapsed times"
			: trace->runs_dropped_by ? "--keep-slow has dropped some runs of coroutines"
			: settings->filter.targets.count
				? "-C gives elapsed times only with --awaits"
				: "this grouping has elapsed times only with --awaits");
	if (stats_key_is_cpu(settings->report.key) && !stats.has_cpu)
		command_say("whole calls have no CPU times; leave out --awaits and --call to sort "
			    "by those");
	stats_sort(&stats, settings->report.key);
	own->lacks_imports = group->choice == STATS_BY_IMPORT && !stats.rows.count;
	settings->has_failed = group->name && !stats.rows.count;
	stats.shows_peak = settings->at_peak || stats.key == STATS_AT_PEAK;
	if (settings->at_peak)
		stats_keep_at_peak(&stats);
	if (settings->has_failed)
		grouping_tell_of_absence(findings, group->name);
	else
		report_print(out, trace, &stats, settings->format, settings->report.top);
	if (settings->is_bare)
		weights_tell_of_cautions(trace);
	map_free(&findings->names);
	waits_free(waits);
}

static int run(struct settings *settings)
{
	if (settings->at_peak &&
	    !options_set_field(report_command.tables, &settings->record.as_given,
			       SETTING(report.key)))
		settings->report.key = STATS_AT_PEAK;
	settings->needs_waits =
		stats_key_is_cpu(settings->report.key) ? "CPU times to sort by" : NULL;
	settings->prefers_net = settings->format == VIEW_TEXT;
	settings->shows_samples = stats_take_samples(settings->report.group.choice);
	settings->is_bare = settings->format == VIEW_CSV;

	const struct report_settings *own = (struct report_settings *)settings;
	int status = command_read(settings, print);

	grouping_tell_of_rows(&own->findings);
	grouping_tell_of_imports(&own->imports, own->lacks_imports);
	return status;
}

const struct subcommand report_command = {
	.name = "report",
	.summary = "add up calls and times by function",
	.usage = "xtrace report [OPTIONS]",
	.examples = "  xtrace report --sort self --top 20\n"
		    "  xtrace report --sort self-cpu\n"
		    "  xtrace report --sort retained --top 20\n"
		    "  xtrace report --group-by package\n"
		    "  xtrace report -d job --group-by rank\n"
		    "  xtrace report --group-by import --top 20\n"
		    "  xtrace report --group-by line --own-code\n"
		    "  xtrace report --group-by argument:sql --sort calls\n"
		    "  xtrace report -F 'shop.checkout' --format csv > checkout.csv\n",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, times_options,
						      sample_options, terminal_options, NULL },
	.settings_size = sizeof(struct report_settings),
	.run = run,
};
