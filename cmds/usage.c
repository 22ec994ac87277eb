#include "utils/view/usage.h"

#include <stdarg.h>
#include <unistd.h>

#include "cmds/times.h"
#include "utils/base/map.h"
#include "utils/view/progress.h"

struct usage_settings {
	struct settings common;
	string_array directories;
	const char *from;
	const char *to;
};

#define PACKAGE_ADVICE "; give the name that is imported, as in xtrace report --group-by package"

#define OWN(field) offsetof(struct usage_settings, field)

static const struct option_row options[] = {
	{ 0, "from", "PACKAGE", OPTION_STRING, OWN(from), "the package that calls", NULL },
	{ 0, "to", "PACKAGE", OPTION_STRING, OWN(to), "the package that is called", NULL },
	{ 'd', "data", "DIR", OPTION_LIST, OWN(directories),
	  "a data directory; several are added up (default: xtrace.data)", NULL },
	{ 0, "top", "N", OPTION_COUNT, SETTING(report.top), "only the N most called", NULL },
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write", table_formats },
	{ 0 },
};

struct warning {
	struct error message;
	size_t traces; /* that gave it */
};

/* A filter is worth a warning only if it is of no use in any trace. */
static MAP(struct warning) unused;

__attribute__((format(printf, 1, 2))) static void note_unused(const char *format, ...)
{
	struct error message;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message.text, sizeof(message.text), format, arguments);
	va_end(arguments);

	/* Each trace may suggest other names for one pattern. */
	const char *hint = strstr(message.text, NEAREST_OPENING);
	struct warning *warning = map_at(
		&unused, message.text, hint ? (size_t)(hint - message.text) : strlen(message.text));

	if (!warning->traces++ || hint)
		warning->message = message;
}

static bool add_trace(struct usage *usage, const struct usage_settings *settings,
		      const char *directory, struct progress *progress, struct error *error)
{
	struct filter filter = settings->common.filter;
	AUTO(trace_close_at) struct trace *trace = trace_open(directory, error);

	if (!trace || !filter_prepare(&filter, trace, error))
		return false;
	trace->on_progress = progress_update;
	trace->progress_context = progress;
	usage_add(usage, trace, &filter, settings->directories.count > 1);
	filter_find_unused(&filter, trace, note_unused);
	times_warn(&settings->common, trace);
	return true;
}

static void suggest_options(const struct usage *usage)
{
	if (!usage->described_calls)
		command_say("record with -A '%s.*' to see arguments, and which calls are operators",
			    usage->to);
	if (!usage->has_sites)
		command_say("record with --call-sites to see the line of each call");
}

static void warn(const struct usage *usage, const struct usage_settings *settings)
{
	const char *unknown = usage->knows_from ? usage->to : usage->from;

	array_for_each(warning, &unused)
		if (warning->traces >= settings->directories.count)
			command_say("%s", warning->message.text);
	if (!usage->knows_from || !usage->knows_to)
		command_say("no recorded function is in '%s'%s", unknown,
			    usage_suggest(usage, unknown, PACKAGE_ADVICE).text);
	else if (!usage->calls)
		command_say("'%s' made no direct call of '%s'; %s", usage->from, usage->to,
			    settings->common.filter.only.count
				    ? "-F must keep the callers too"
				    : "-H looks through functions that stand between them");
	else if (settings->common.format == VIEW_TEXT && isatty(STDERR_FILENO))
		suggest_options(usage);
	times_warn_ignored(&settings->common, settings->common.ignores_times);
	command_warn_of_gaps(&usage->losses);
}

static int run(struct settings *common)
{
	struct usage_settings *settings = (struct usage_settings *)common;

	if (!settings->from || !settings->to || !*settings->from || !*settings->to)
		return command_fail(
			"name two packages, with --from and --to; see xtrace usage --help");
	common->ignores_times = "usage shows no times";
	if (!settings->directories.count)
		*array_add(&settings->directories) = common->directory;

	AUTO(usage_free) struct usage usage = { .from = settings->from, .to = settings->to };
	AUTO_FREE struct output *nowhere = memory_zeroed(1, sizeof(*nowhere));
	struct progress progress;
	struct error error;
	bool is_fine = true;

	/* The pager starts only once every trace has been read. */
	nowhere->fd = -1;
	progress_start(&progress, nowhere);
	array_for_each(directory, &settings->directories)
		is_fine = is_fine && add_trace(&usage, settings, *directory, &progress, &error);
	if (is_fine) {
		struct terminal *terminal = terminal_open(&common->terminal);

		usage_sort(&usage);
		usage_print(&terminal->out, &usage, common->format, common->report.top);
		is_fine = terminal_close(terminal, &error);
		warn(&usage, settings);
	}
	map_free(&unused);
	return is_fine ? 0 : command_fail("%s", error.text);
}

const struct subcommand usage_command = {
	.name = "usage",
	.summary = "list what one package calls in another, and with what",
	.usage = "xtrace usage --from PACKAGE --to PACKAGE [OPTIONS]",
	.examples =
		"  xtrace usage --from skimage --to numpy --top 20\n"
		"  xtrace usage --from __main__ --to numpy.linalg\n"
		"  xtrace usage --from shop --to requests -d unit.data -d web.data --format csv\n",
	.tables =
		(const struct option_row *const[]){ options, filter_options, reading_filter_options,
						    times_options, terminal_options, NULL },
	.settings_size = sizeof(struct usage_settings),
	.run = run,
};
