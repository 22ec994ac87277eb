#include "cmds/times.h"

#include <sys/param.h>

#include "utils/analysis/times.h"

static const char *const choices[] = { "net", "recorded", NULL };

const struct option_row times_options[] = {
	{ 0, "times", "WHICH", OPTION_CHOICE, SETTING(times), "without or with the tracer's cost",
	  choices },
	{ 0 },
};

bool times_wants_net(const struct settings *settings)
{
	if (settings->ignores_times)
		return false;
	return settings->times == TIMES_UNSAID ? settings->prefers_net
					       : settings->times == TIMES_NET;
}

void times_warn_ignored(const struct settings *settings, const char *why)
{
	if (settings->times != TIMES_UNSAID)
		command_say("--times %s has no effect: %s", choices[settings->times], why);
}

void times_warn_of_threshold(const struct filter *filter, const struct trace *trace)
{
	struct times times = times_recorded(trace);
	uint64_t threshold = MAX(filter->threshold, trace->threshold);

	if (threshold && threshold < times_resolution(&times))
		command_say("a sampled clock cannot time a call under %s, so chance decides which "
			    "of those pass a -t of %s",
			    units_time(times_resolution(&times)).text, units_time(threshold).text);
}

void times_warn(const struct settings *settings, const struct trace *trace)
{
	if (settings->times == TIMES_NET && !settings->ignores_times && !trace->has_weights) {
		AUTO_FREE char *why = memory_format(
			"%s does not have the tracer's cost; record it again", trace->directory);

		times_warn_ignored(settings, why);
	}
	times_warn_of_threshold(&settings->filter, trace);
}

void times_tell_of_clock(const struct trace *trace)
{
	struct times times = times_recorded(trace);
	struct times_notes notes = times_clock_notes(&times);

	for (size_t i = 0; times_are_estimated(&times) && i < notes.count; i++)
		command_say("%s", notes.items[i]);
}
