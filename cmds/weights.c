#include "cmds/weights.h"

#include "utils/analysis/heap_notes.h"
#include "utils/heap/load.h"

const struct option_row weight_options[] = {
	{ 0, "weight", "WHAT", OPTION_CHOICE, SETTING(graph.weight), "what to measure calls by",
	  weight_names },
	AT_PEAK_OPTION,
	{ 0 },
};

bool weights_choose(const struct subcommand *command, struct settings *settings)
{
	int *weight = &settings->graph.weight;

	if (settings->at_peak && *weight != WEIGHT_AT_PEAK &&
	    options_set_field(command->tables, &settings->record.as_given, SETTING(graph.weight))) {
		command_say("--at-peak is --weight peak, so it does not go with --weight %s",
			    weight_names[*weight]);
		return false;
	}
	if (settings->at_peak)
		*weight = WEIGHT_AT_PEAK;
	return true;
}

bool weights_load(struct settings *settings, struct trace *trace, bool is_needed)
{
	heap_load(trace, &settings->filter);
	if (trace->heap || !is_needed)
		return true;
	command_say("%s has no memory in it; record it with --memory", trace->directory);
	settings->has_failed = true;
	return false;
}

void weights_tell_of_cautions(const struct trace *trace)
{
	struct times_notes notes = { 0 };

	if (trace->heap)
		heap_add_cautions(&notes, trace);
	for (size_t i = 0; i < notes.count; i++)
		command_say("%s", notes.items[i]);
}
