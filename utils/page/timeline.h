/* The timeline's tables: timeline, tracks, levels, slices, marks and values. */
#pragma once

#include "utils/page/budget.h"
#include "utils/page/tables.h"
#include "utils/page/tracks.h"

/*
 * Walks the trace, in memory that follows the budget. `tracks` is from an earlier walk with the
 * same filter, and `rows` gives each of the trace's functions its row in the page's table of them.
 * Returns the number of calls whose values it wrote.
 */
size_t page_timeline_write(struct tables *tables, struct trace *trace, const struct filter *filter,
			   struct tracks *tracks, const uint32_t *rows,
			   const struct budget *budget);
