/* The columns of xtrace report that tell of hosts and ranks. */
#pragma once

#include "utils/analysis/stats.h"
#include "utils/view/table.h"

/* Adds those that the row's grouping has. `has_places` is from places_are_labelled(). */
void report_ranks_add(struct table *table, const struct stats *stats, const struct stats_row *row,
		      bool has_places);
