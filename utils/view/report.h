/* Statistics as a table. */
#pragma once

#include "utils/analysis/stats.h"
#include "utils/view/format.h"

/* Prints the first `top` rows, or all of them if that is 0. */
void report_print(struct output *out, const struct trace *trace, const struct stats *stats,
		  enum view_format format, size_t top);
