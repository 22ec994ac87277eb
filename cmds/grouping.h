/* What report --group-by argument:NAME has to say besides its rows. */
#pragma once

#include "utils/analysis/arguments.h"

/* If no call has the argument: says how to record it, or which arguments there are. */
void grouping_tell_of_absence(const struct argument_findings *findings, const char *name);

/* Says what the rows leave out or put together. */
void grouping_tell_of_rows(const struct argument_findings *findings);
