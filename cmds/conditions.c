#include "cmds/conditions.h"

#include "cmds/triggers.h"
#include "utils/gate/words.h"

/* How to start the program, what to keep with its calls and where, or what part to take. */
static const char *const without_effect[] = {
	"python",	 "hook",      "waits",	"project",     "clock",	      "paused",
	"keep-last",	 "max-size",  "range",	"tid",	       "pid",	      "own-code",
	"during",	 "arguments", "result", "types-only",  "backtrace",   "no-switches",
	"value-size",	 "logs",      "lines",	"call-sites",  "snapshot-on", "max-snapshots",
	"no-frameworks", "sample",    "memory", "memory-step",
};

static bool has_effect(const struct option_row *row, const char *value)
{
	static const struct option_row *const tables[] = { record_options, trigger_options,
							   filter_options, reading_filter_options,
							   NULL };

	if (!options_include(tables, row) || !row->name ||
	    (row->choices && value && strcmp(value, row->choices[0]) == 0))
		return false;
	for (size_t i = 0; i < COUNT_OF(without_effect); i++)
		if (strcmp(row->name, without_effect[i]) == 0)
			return false;
	return true;
}

/* Adds each in one spelling, --name=value. */
static void add_options(struct comparison *comparison, string_array *options,
			const string_array *words, const struct option_row *const *tables)
{
	for (size_t used = 0; used < words->count;) {
		const char *value;
		const struct option_row *row = options_next(tables, words, &used, &value);

		if (!row || !has_effect(row, value))
			continue;

		AUTO_FREE char *option =
			memory_format("--%s%s%s", row->name, value ? "=" : "", value ? value : "");

		*array_add(options) = intern_string(&comparison->strings, option);
	}
}

void conditions_describe(struct comparison *comparison, enum side side, const struct trace *trace,
			 const struct settings *settings, const struct option_row *const *tables)
{
	static const struct option_row *const recording[] = { directory_options, record_options,
							      trigger_options, filter_options,
							      NULL };
	AUTO_FREE string_array words = { 0 };
	AUTO_FREE string_array options = { 0 };
	AUTO_FREE char *storage = text_split_words(trace->options, &words);

	add_options(comparison, &options, &words, recording);
	add_options(comparison, &options, &settings->record.as_given, tables);
	if (trace->is_in_process)
		*array_add(&options) = "--in-process";

	AUTO_FREE char *line = words_join(&options);

	comparison->sides[side].options = intern_string(&comparison->strings, line);
}

static const char *options_of(const struct compared_side *side)
{
	return *side->options ? side->options : "none";
}

/* A library's inner calls are not counted, so an installed copy would hide any regression. */
static bool projects_agree(const struct comparison *comparison, struct error *error)
{
	const struct compared_side *sides = comparison->sides;

	if (sides[BEFORE].coverage != COVER_OWN_CODE || sides[AFTER].coverage != COVER_OWN_CODE)
		return true;
	array_for_each(function, &comparison->functions) {
		enum side own = function->places[BEFORE] & PLACE_PROJECT ? BEFORE : AFTER;
		enum side other = own == BEFORE ? AFTER : BEFORE;

		if (function->places[own] == PLACE_PROJECT &&
		    function->places[other] == PLACE_LIBRARY)
			return error_set(error,
					 "%s is the project's in %s, but a library's in %s; use "
					 "pip install -e or --project, or update the baseline if "
					 "the code has moved",
					 function->name, sides[own].label, sides[other].label);
	}
	return true;
}

bool conditions_agree(const struct comparison *comparison, struct error *error)
{
	const struct compared_side *before = &comparison->sides[BEFORE];
	const struct compared_side *after = &comparison->sides[AFTER];

	if (strcmp(before->options, after->options) == 0)
		return projects_agree(comparison, error);
	return error_set(error,
			 "the recording options and filters differ: %s has %s, and %s has %s",
			 before->label, options_of(before), after->label, options_of(after));
}
