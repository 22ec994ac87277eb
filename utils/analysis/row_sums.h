/* Adding a trace's frames up into the rows of statistics. For stats.c alone. */
#pragma once

#include "utils/analysis/stats.h"

/*
 * `stats` has a row for every function or group, and those that have frames are marked as seen.
 * `places` gives the row of each thread, or of each function. Lanes follow the named rows.
 */
void row_sums_collect(struct stats *stats, struct trace *trace, const struct filter *filter,
		      const uint32_t *places, const struct waits *waits);
