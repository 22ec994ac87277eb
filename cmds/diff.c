#include <sys/stat.h>

#include "cmds/conditions.h"
#include "cmds/samples.h"
#include "cmds/times.h"
#include "utils/gate/baseline.h"
#include "utils/gate/collect.h"
#include "utils/view/compared.h"

struct diff_settings {
	struct settings common;
	int key; /* enum change_key */
	uint64_t top;
	const char *time_tolerance;
};

#define DIFF(field) offsetof(struct diff_settings, field)

#define DEFAULT_TIME_TOLERANCE "10%+1ms"

static const char *const keys[] = { "calls", "total", "self", NULL };

static const struct option_row options[] = {
	{ 's', "sort", "KEY", OPTION_CHOICE, DIFF(key), "the change to sort by", keys },
	{ 0, "top", "N", OPTION_COUNT, DIFF(top), "only the first N functions and edges", NULL },
	{ 0, "time-tolerance", "LIMIT", OPTION_STRING, DIFF(time_tolerance),
	  "the change of time to overlook (default: " DEFAULT_TIME_TOLERANCE ")", NULL },
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write",
	  compared_format_names },
	{ 0 },
};

static bool is_directory(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool read_trace(struct comparison *comparison, enum side side, struct trace *trace,
		       const struct settings *settings, struct error *error)
{
	struct filter filter = settings->filter;
	AUTO(tree_free) struct tree tree = { 0 };

	if (!filter_prepare(&filter, trace, error))
		return false;
	filter.own_code = false; /* the coverage sees to that */
	filter.is_net = comparison->sides[side].times.is_net;
	tree_collect(&tree, trace, &filter);
	comparison->sides[side].is_excerpt = filter.during != NULL;
	collect_run(comparison, side, trace, &tree, &(struct rules){ 0 });
	comparison->sides[side].is_complete = trace_is_complete(trace);
	conditions_describe(comparison, side, trace, settings, diff_command.tables);
	filter_find_unused(&filter, trace, command_say);
	times_warn(settings, trace);
	command_warn_of_gaps(trace);
	return true;
}

/* A trace that has former names comes first, so that the other's functions can go by those. */
static bool read_traces(struct comparison *comparison, struct trace *const *traces,
			const struct settings *settings, struct error *error)
{
	bool is_reversed = traces[BEFORE] && traces[AFTER] && traces[BEFORE]->corrects_names &&
			   !traces[AFTER]->corrects_names;
	bool is_net = times_wants_net(settings) && traces[BEFORE] && traces[BEFORE]->has_weights &&
		      traces[AFTER] && traces[AFTER]->has_weights;

	for (enum side side = BEFORE; side < SIDES; side++)
		comparison->sides[side].times.is_net = is_net;
	for (int turn = 0; turn < SIDES; turn++) {
		enum side side = (turn == 0) != is_reversed ? BEFORE : AFTER;

		if (traces[side] && !read_trace(comparison, side, traces[side], settings, error))
			return false;
	}
	return true;
}

/* Baselines first, since a trace is then read as they were made. */
static bool read_sides(struct comparison *comparison, const char *const *paths,
		       const struct settings *settings, struct error *error)
{
	enum coverage coverage = settings->filter.own_code ? COVER_OWN_CODE : COVER_EVERYTHING;
	const bool is_trace[] = { is_directory(paths[BEFORE]), is_directory(paths[AFTER]) };

	for (enum side side = BEFORE; side < SIDES; side++) {
		if (is_trace[side])
			continue;
		if (!baseline_read(comparison, side, paths[side], error))
			return false;
		coverage = comparison->sides[side].coverage;
	}

	struct trace *traces[SIDES] = { NULL };
	bool is_read = true;

	for (enum side side = BEFORE; is_read && side < SIDES; side++) {
		if (!is_trace[side])
			continue;
		comparison->sides[side].coverage = coverage;
		comparison->sides[side].label = paths[side];
		traces[side] = paths[side] == settings->directory ? command_open(settings, error)
								  : trace_open(paths[side], error);
		is_read = traces[side];
	}
	is_read = is_read && read_traces(comparison, traces, settings, error);
	if (is_read)
		samples_tell_of_comparison(traces[BEFORE], traces[AFTER]);
	for (enum side side = BEFORE; side < SIDES; side++)
		trace_close_at(&traces[side]);
	return is_read;
}

/* Why a difference may not be the program's. The texts belong to the comparison. */
static string_array find_caveats(struct comparison *comparison)
{
	const struct compared_side *sides = comparison->sides;
	string_array notes = { 0 };
	struct error error;

	for (enum side side = BEFORE; side < SIDES; side++) {
		if (!sides[side].has_gaps)
			continue;

		AUTO_FREE char *note = memory_format(
			"%s %s, so its figures may be too low", sides[side].label,
			sides[side].is_complete ? "has gaps that were asked for" : "is incomplete");

		*array_add(&notes) = intern_string(&comparison->strings, note);
	}
	if (!conditions_agree(comparison, &error))
		*array_add(&notes) = intern_string(&comparison->strings, error.text);
	if (sides[BEFORE].runs && sides[AFTER].runs &&
	    sides[BEFORE].has_weights != sides[AFTER].has_weights)
		*array_add(&notes) = TIMES_MIXED_NOTE;
	if (sides[BEFORE].coverage != sides[AFTER].coverage)
		*array_add(&notes) = "only one of the baselines was made with --all-code";
	return notes;
}

static bool print(struct comparison *comparison, const struct diff_settings *settings,
		  const struct tolerance *tolerance, struct error *error)
{
	AUTO_FREE string_array notes = find_caveats(comparison);
	AUTO(changes_free) struct changes changes = { 0 };

	array_for_each(note, &notes)
		command_say("%s", *note);
	array_for_each(edge, &comparison->edges)
		edge->is_set_aside = edge->varies[BEFORE] || edge->varies[AFTER];
	comparison_finish(comparison, settings->key != CHANGE_CALLS);
	changes_find(&changes, comparison, settings->key, tolerance);

	struct terminal *terminal = terminal_open(&settings->common.terminal);
	struct compared_view view = compared_view_new(&terminal->out, settings->common.format,
						      comparison, settings->top);
	AUTO_FREE char *sorted_by = memory_format("%s change", keys[settings->key]);

	view.table.sorted_by = sorted_by;
	changes_print(&view, &changes, &notes);
	return terminal_close(terminal, error);
}

static int run(struct settings *common)
{
	const struct diff_settings *settings = (struct diff_settings *)common;
	const string_array *words = &common->record.arguments;
	AUTO(comparison_free) struct comparison comparison = { 0 };
	struct tolerance tolerance;
	struct error error;

	if (words->count < 1 || words->count > 2)
		return command_fail(
			"give BEFORE and AFTER, each a data directory or a baseline; see xtrace "
			"diff --help");

	const char *paths[] = { words->items[0],
				words->count == 2 ? words->items[1] : common->directory };

	common->prefers_net = compared_formats[common->format] != VIEW_JSON;
	if (!is_directory(paths[BEFORE]) || !is_directory(paths[AFTER])) {
		common->ignores_times = "against a baseline, only calls are compared";
		times_warn_ignored(common, common->ignores_times);
	}
	comparison_init(&comparison);

	bool done = tolerance_parse(settings->time_tolerance ? settings->time_tolerance
							     : DEFAULT_TIME_TOLERANCE,
				    true, &tolerance, &error) &&
		    read_sides(&comparison, paths, common, &error) &&
		    print(&comparison, settings, &tolerance, &error);

	return done ? 0 : command_fail("%s", error.text);
}

const struct subcommand diff_command = {
	.name = "diff",
	.summary = "compare two traces or baselines",
	.usage = "xtrace diff [OPTIONS] BEFORE [AFTER]",
	.examples = "  xtrace diff xtrace.data.old xtrace.data\n"
		    "  xtrace diff --own-code --sort self before.data after.data\n"
		    "  xtrace diff --format markdown calls.baseline >> \"$GITHUB_STEP_SUMMARY\"\n",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, times_options,
						      terminal_options, NULL },
	.settings_size = sizeof(struct diff_settings),
	.takes_words = true,
	.directory_word = 2,
	.run = run,
};
