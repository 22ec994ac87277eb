/* Adds the time for which calls were suspended to the rows of statistics. */
#pragma once

#include "utils/analysis/stats.h"

/*
 * For finished statistics, with the filter that they were collected with. It reads the threads that
 * have coroutines once more. It sets `has_elapsed`, unless the trace or the grouping rules that
 * out.
 */
void elapsed_add(struct stats *stats, struct trace *trace, const struct filter *filter);

/* Net times take the same share off each call's running time as off the net total of its row. */
uint64_t elapsed_net(const struct suspended_call *call, const struct counts *row);
