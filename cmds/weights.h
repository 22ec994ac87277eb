/* How the commands that show sizes come by them, and the options that choose what a tree weighs. */
#pragma once

#include "cmds/command.h"

extern const struct option_row weight_options[];

#define AT_PEAK_OPTION                                                                             \
	{                                                                                          \
		0, "at-peak", NULL, OPTION_FLAG, SETTING(at_peak),                                 \
			"the memory that was live at the high-water mark", NULL                    \
	}

/* Before command_read(): completes `graph.weight`. False, with a message, if the options clash. */
bool weights_choose(const struct subcommand *command, struct settings *settings);

/*
 * Loads the trace's heap, if it has one. If not, and `is_needed`, this says so and fails the
 * command.
 */
bool weights_load(struct settings *settings, struct trace *trace, bool is_needed);

/* For output that has no place for notes: says on stderr how far its sizes can be trusted. */
void weights_tell_of_cautions(const struct trace *trace);
