/* The options that decide which calls a trace has, and so must agree where two are compared. */
#pragma once

#include "cmds/command.h"
#include "utils/gate/comparison.h"

/*
 * Sets the side's options from those that the trace was recorded with, and the filters that it is
 * read with. A filter means the same in either place, so it makes no difference which had it.
 */
void conditions_describe(struct comparison *comparison, enum side side, const struct trace *trace,
			 const struct settings *settings, const struct option_row *const *tables);

/* Whether the sides have the same options, and take the same code for the project's. */
bool conditions_agree(const struct comparison *comparison, struct error *error);
