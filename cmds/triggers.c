#include "cmds/triggers.h"

#include <inttypes.h>
#include <signal.h>

#include "utils/base/units.h"
#include "utils/trace/suggest.h"

const struct option_row trigger_options[] = {
	HEADING("long runs"),
	{ 0, "keep-slow", "'PATTERN>TIME'", OPTION_LIST, SETTING(record.keep_slow),
	  "keep these functions' slow calls whole, and drop their others", NULL },
	{ 0, "snapshot-on", "EVENT", OPTION_LIST, SETTING(record.snapshot_on),
	  "copy the trace to DIR.1, DIR.2, ... on 'PATTERN>TIME' or PATTERN@raise", NULL },
	{ 0, "max-snapshots", "N", OPTION_COUNT, SETTING(record.max_snapshots),
	  "make at most N such copies (default: 5)", NULL },
	{ 0 },
};

static bool check_switches(const struct record_options *options, struct error *error)
{
	array_for_each(start, &options->start_on)
		array_for_each(stop, &options->stop_on)
			if (strcmp(*start, *stop) == 0)
				return error_set(
					error,
					"--start-on and --stop-on both act as '%s' begins; "
					"to record just its calls, use -F",
					*start);
	return filter_check(&(struct filter){ .only = options->start_on,
					      .exclude = options->stop_on,
					      .regex = options->regex },
			    error);
}

bool trigger_options_check(const struct record_options *options, bool will_replay,
			   struct error *error)
{
	AUTO(trigger_list_free) trigger_array list = { 0 };

	return check_switches(options, error) && trigger_list_parse(&list, options, error) &&
	       (!options->max_snapshots || options->snapshot_on.count ||
		error_set(error, "--max-snapshots needs --snapshot-on")) &&
	       (!will_replay || !options->snapshot_on.count ||
		error_set(error, "--snapshot-on needs a data directory that stays; use xtrace "
				 "record")) &&
	       (!options->threshold || !options->keep_slow.count ||
		error_set(error, "-t would drop the small calls that --keep-slow is to keep; give "
				 "-t when reading, and -F or --keep-last to store less"));
}

/* The recorder must outlive a reader of its standard error. */
void trigger_options_announce(const char *path, const char *cause)
{
	sighandler_t earlier = signal(SIGPIPE, SIG_IGN);

	command_say("%s; a snapshot is in %s", cause, path);
	signal(SIGPIPE, earlier);
}

static void warn_of_absence(const struct record_options *options, const struct trace *trace,
			    const char *option, const char *given, const char *pattern)
{
	const char *advice = record_has_filters(options)
				     ? "; a native one needs -P or --libcall, and none may be left "
				       "out by -F, -N or -D"
				     : "; a native one needs -P or --libcall";

	command_say("%s '%s' matched no traced function%s", option, given,
		    trace ? suggest_function(trace, pattern, options->regex, advice).text : "");
}

static void warn_of_trigger(const struct record_options *options, const struct trace *trace,
			    const struct trigger *trigger)
{
	const char *option = trigger_option(trigger), *plural = trigger->calls == 1 ? "" : "s";

	if (trigger->hits)
		return;
	if (!trigger->calls && trace && suggest_has_match(trace, trigger->pattern, options->regex))
		command_say(
			"%s '%s' matched only calls that were not recorded, because of a filter "
			"or a pause",
			option, trigger->given);
	else if (!trigger->calls)
		warn_of_absence(options, trace, option, trigger->given, trigger->pattern);
	else if (trigger->kind != TRIGGER_SNAPSHOT_RAISE)
		command_say("%s '%s' found no such call: the longest of %" PRIu64 " call%s took %s",
			    option, trigger->given, trigger->calls, plural,
			    units_time(trigger->longest).text);
	else if (trigger->can_raise)
		command_say("%s '%s' found no such call: none of %" PRIu64 " call%s raised", option,
			    trigger->given, trigger->calls, plural);
	else
		command_say("%s '%s' matched only regions, which end without raising; name a "
			    "function",
			    option, trigger->given);
}

/* --keep-last deletes the names of processes that are gone, and so of what may have fired. */
static void warn_of_switches(const struct record_options *options, const struct trace *trace,
			     const char *option, const string_array *patterns, bool has_fired,
			     const char *state)
{
	array_for_each(pattern, patterns) {
		if (trace && !suggest_has_match(trace, *pattern, options->regex) &&
		    !(has_fired && (trace->is_cut || patterns->count == 1)))
			warn_of_absence(options, trace, option, *pattern, *pattern);
		else if (!has_fired)
			command_say(
				"%s '%s' had no effect: no such call began while recording was %s",
				option, *pattern, state);
	}
}

static void warn_of_limits(const struct record_options *options, const struct record_result *result)
{
	const struct snapshot_tally *tally = &result->snapshots;

	if (tally->failed)
		command_say("%" PRIu64 " snapshot%s could not be written beside %s: %s",
			    tally->failed, tally->failed == 1 ? "" : "s", options->directory,
			    strerror(tally->error));
	if (tally->missed)
		command_say("--snapshot-on fired again after the limit of %" PRIu64
			    ", which --max-snapshots sets",
			    record_max_snapshots(options));
	if (result->forced_calls)
		command_say("--keep-slow kept %" PRIu64
			    " call%s that may not be slow, as the events "
			    "of calls under way had filled %s of memory; give a shorter time",
			    result->forced_calls, result->forced_calls == 1 ? "" : "s",
			    units_size(SIEVE_MAX_HELD).text);
}

void trigger_options_warn(const struct record_options *options, const struct record_result *result)
{
	struct error error;
	AUTO(trace_close_at)
	struct trace *trace =
		record_has_triggers(options) ? trace_open(options->directory, &error) : NULL;

	array_for_each(trigger, &result->triggers)
		warn_of_trigger(options, trace, trigger);
	warn_of_switches(options, trace, "--start-on", &options->start_on,
			 result->effects.of[EFFECTS_OF_START][0], "off");
	warn_of_switches(options, trace, "--stop-on", &options->stop_on,
			 result->effects.of[EFFECTS_OF_STOP][0], "on");
	warn_of_limits(options, result);
}
