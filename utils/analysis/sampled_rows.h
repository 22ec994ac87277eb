/* What stack samples add to statistics. For stats.c alone. */
#pragma once

#include "utils/analysis/stats.h"

/*
 * Call this before stats_finish(). `places` has the row of each function, or else that of each of
 * the trace's threads and then of each sampled one. `has_waits` says that rows have CPU times.
 */
void sampled_rows_add(struct stats *stats, struct trace *trace, const struct filter *filter,
		      const uint32_t *places, bool has_waits);
