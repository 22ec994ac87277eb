/* What report --group-by argument:NAME and --group-by import have to say besides its rows. */
#pragma once

#include "utils/analysis/arguments.h"
#include "utils/analysis/imports.h"

/* If no call has the argument: says how to record it, or which arguments there are. */
void grouping_tell_of_absence(const struct argument_findings *findings, const char *name);

/* Says what the rows leave out or put together. */
void grouping_tell_of_rows(const struct argument_findings *findings);
void grouping_tell_of_imports(const struct import_findings *findings, bool is_empty);
