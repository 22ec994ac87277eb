#include "cmds/command.h"

#include <errno.h>
#include <stdarg.h>

#include "cmds/filter_rows.h"
#include "cmds/samples.h"
#include "cmds/times.h"
#include "utils/analysis/sampled.h"
#include "utils/view/progress.h"
#include "utils/view/shorten.h"

#define MAX_WARNED_GAPS 10
#define BRIEF_REASON_COLUMNS 50

const char *const match_choices[] = { "glob", "regex", NULL };
const char *const table_formats[] = { "text", "json", "csv", NULL };
static const char *const colour_choices[] = { "auto", "always", "never", NULL };
static const char *const text_or_json[] = { "text", "json", NULL };

const struct option_row directory_options[] = {
	{ 'd', "data", "DIR", OPTION_STRING, SETTING(directory),
	  "the data directory (default: xtrace.data)", NULL },
	{ 0 },
};

const struct option_row filter_options[] = {
	HEADING("filters"),
	{ 'F', "filter", "PATTERN", OPTION_LIST, SETTING(filter.only),
	  "only these functions and what they call", NULL },
	{ 'N', "notrace", "PATTERN", OPTION_LIST, SETTING(filter.exclude),
	  "not these functions, nor what they call", NULL },
	{ 'D', "depth", "DEPTH", OPTION_COUNT, SETTING(filter.depth), "at most this many levels",
	  NULL },
	{ 't', "threshold", "TIME", OPTION_TIME, SETTING(filter.threshold),
	  "only calls that take this long, such as 10us", NULL },
	{ 0, "match", "STYLE", OPTION_CHOICE, SETTING(match), "how patterns are written",
	  match_choices },
	{ 0 },
};

const struct option_row reading_filter_options[] = {
	CLOCK_OFFSET_OPTION,
	HEADING("filters"),
	HIDE_OPTION,
	{ 'C', "path-to", "PATTERN", OPTION_LIST, SETTING(filter.targets),
	  "only these functions and the calls that lead to them", NULL },
	FILE_OPTION,
	{ 'r', "range", "FROM~TO", OPTION_RANGE, SETTING(filter.range),
	  "only this part of the run, such as 1s~1.5s", NULL },
	{ 0, "during", "REGION", OPTION_STRING, SETTING(filter.during),
	  "only while this region was open, in all its process's threads", NULL },
	{ 0, "call", "ID", OPTION_STRING, SETTING(filter.call),
	  "only this call, by its id from xtrace slowest", NULL },
	{ 0, "awaits", NULL, OPTION_FLAG, SETTING(filter.awaits),
	  "show coroutines whole, with their awaits and the work that they hand on", NULL },
	{ 0, "tid", "TID,...", OPTION_IDS, SETTING(filter.tids), "only these threads", NULL },
	{ 0, "pid", "PID,...", OPTION_IDS, SETTING(filter.pids), "only these processes", NULL },
	OWN_CODE_OPTION,
	{ 0, "all-frames", NULL, OPTION_FLAG, SETTING(filter.all_frames),
	  "show importlib's frames, and a harness's", NULL },
	{ 0 },
};

const struct option_row terminal_options[] = {
	{ 0, "color", "WHEN", OPTION_CHOICE, SETTING(terminal.colour), "when to use colour",
	  colour_choices },
	{ 0, "no-pager", NULL, OPTION_FLAG, SETTING(terminal.no_pager), "do not use a pager",
	  NULL },
	{ 0 },
};

const struct option_row text_or_json_options[] = {
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write", text_or_json },
	{ 0 },
};

void command_say(const char *format, ...)
{
	char message[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	AUTO_FREE char *safe = text_escape(message, TEXT_TERMINAL);

	fprintf(stderr, "xtrace: %s\n", safe);
}

bool command_refuses_more_functions(const string_array *words)
{
	if (words->count > 1)
		command_say("unexpected argument '%s'; give one function, and quote a pattern",
			    words->items[1]);
	return words->count > 1;
}

char *command_make_temporary(const char *command, struct error *error)
{
	const char *parent = getenv("TMPDIR");
	char *path =
		memory_format("%s/xtrace-%s-XXXXXX", parent && *parent ? parent : "/tmp", command);

	if (mkdtemp(path))
		return path;
	error_set(error, "cannot create %s: %s", path, strerror(errno));
	free(path);
	return NULL;
}

struct trace *command_open(const struct settings *settings, struct error *error)
{
	const char *directory = settings->directory;
	struct trace_choice choice = settings->choice;

	if (!choice.paths.count)
		choice.paths = (string_array){ &directory, 1, 1 };

	struct trace *trace = trace_open_all(&choice, error);

	for (size_t i = 0; trace && i < trace->remarks.count && i < MAX_WARNED_GAPS; i++)
		command_say("%s", trace->remarks.items[i]);

	AUTO_FREE char *alignment = trace ? clocks_describe(trace) : NULL;

	if (alignment)
		command_say("%s", alignment);
	return trace;
}

void command_warn_of_gaps(const struct trace *trace)
{
	for (size_t i = 0; i < trace->gaps.count && i < MAX_WARNED_GAPS; i++) {
		const struct gap *gap = &trace->gaps.items[i];
		const char *state =
			gap->requested ? "has a gap that was asked for" : "is incomplete";
		AUTO_FREE char *process = actor_title(&gap->process);

		if (gap->process.id)
			command_say("the trace %s: in process %s, %s", state, process, gap->reason);
		else
			command_say("the trace %s: %s", state, gap->reason);
	}
	if (trace->gaps.count > MAX_WARNED_GAPS)
		command_say("xtrace info lists %zu more losses",
			    trace->gaps.count - MAX_WARNED_GAPS);
}

static void warn_of_first_gap(const struct trace *trace)
{
	const struct gap *gap = trace->gaps.items;

	if (!trace->gaps.count)
		return;
	while (gap->requested && gap < array_last(&trace->gaps))
		gap++;

	AUTO_FREE struct output *plain = memory_zeroed(1, sizeof(*plain));
	AUTO_FREE char *reason = text_escape(gap->reason, TEXT_TERMINAL);
	AUTO_FREE char *shown = shorten_text(plain, reason, BRIEF_REASON_COLUMNS);

	command_say("the trace %s: %s; see xtrace info",
		    gap->requested ? "has a gap" : "is incomplete", shown);
}

static bool has_waits_needed(const struct settings *settings, const struct trace *trace,
			     struct error *error)
{
	return !settings->needs_waits || trace->cores || samples_are_shown(settings, trace) ||
	       error_set(error, "%s has no %s; record it with --waits", trace->directory,
			 settings->needs_waits);
}

int command_read(struct settings *settings,
		 void (*print)(struct output *, struct trace *, struct settings *))
{
	struct error error;
	AUTO(trace_close_at) struct trace *trace = command_open(settings, &error);

	if (!trace || !has_waits_needed(settings, trace, &error) ||
	    !filter_prepare(&settings->filter, trace, &error))
		return command_fail("%s", error.text);

	struct terminal *terminal = terminal_open(&settings->terminal);
	struct progress progress;

	settings->filter.is_net = times_wants_net(settings) && trace->has_weights;
	progress_start(&progress, &terminal->out);
	trace->on_progress = progress_update;
	trace->progress_context = &progress;
	samples_prepare(settings, trace);
	print(&terminal->out, trace, settings);
	sampled_free(trace);

	bool written = terminal_close(terminal, &error);

	/* After the pager has gone, so that they are seen. */
	filter_find_unused(&settings->filter, trace, command_say);
	if (settings->ignores_times)
		times_warn_ignored(settings, settings->ignores_times);
	times_warn(settings, trace);
	samples_warn(settings, trace);
	if (settings->is_bare)
		times_tell_of_clock(trace);
	if (settings->is_brief)
		warn_of_first_gap(trace);
	else
		command_warn_of_gaps(trace);
	if (!written)
		return command_fail("%s", error.text);
	return settings->has_failed ? STATUS_USAGE : 0;
}
