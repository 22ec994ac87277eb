#include "cmds/samples.h"

#include "utils/analysis/sampled.h"

const struct option_row sample_options[] = {
	{ 0, "no-samples", NULL, OPTION_FLAG, SETTING(no_samples),
	  "leave out the frames of record --sample", NULL },
	{ 0 },
};

static bool are_wanted(const struct settings *settings)
{
	return settings->shows_samples && !settings->no_samples;
}

bool samples_are_shown(const struct settings *settings, const struct trace *trace)
{
	return trace->stack_sampling.period && are_wanted(settings) &&
	       !settings->filter.targets.count;
}

void samples_prepare(const struct settings *settings, struct trace *trace)
{
	if (samples_are_shown(settings, trace))
		sampled_load(trace, settings->filter.all_frames);
}

static size_t count_unsampled(const struct trace *trace)
{
	size_t count = 0;

	array_for_each(recording, &trace->recordings)
		count += !(*recording)->stack_period;
	return count;
}

void samples_warn(const struct settings *settings, const struct trace *trace)
{
	if (samples_are_shown(settings, trace) && count_unsampled(trace))
		command_say("sampled frames and their CPU times leave out %zu of the %zu traces, "
			    "for lack of "
			    "stack samples",
			    count_unsampled(trace), trace->recordings.count);
	if (!trace->stack_sampling.period && settings->no_samples)
		command_say("--no-samples changes nothing, as %s was recorded without --sample",
			    trace->directory);
	if (trace->stack_sampling.period && are_wanted(settings) && settings->filter.targets.count)
		command_say(
			"-C leaves out sampled frames; xtrace graph FUNC shows the callers of one");
}

void samples_tell_of_comparison(const struct trace *before, const struct trace *after)
{
	if ((before && before->stack_sampling.period) || (after && after->stack_sampling.period))
		command_say(
			"sampled frames are not compared; their time is in the self time of the "
			"traced calls");
}
