/* What was recorded: the command, its threads, how it ended, and what the trace lacks. */
#pragma once

#include "utils/trace/filter.h"
#include "utils/view/format.h"

/* Reads every event, to count the calls that the filter lets through and to find any damage. */
void info_print(struct output *out, struct trace *trace, const struct filter *filter,
		enum view_format format);
