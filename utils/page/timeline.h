/* The timeline's tables: timeline, tracks, levels, slices, marks, values, and waiting.h's. */
#pragma once

#include "utils/page/profile.h"
#include "utils/page/tables.h"

/*
 * Walks the trace, in memory that follows the budget. The profile is from the same filter, and has
 * its `rows` set. Times are as recorded, whatever the filter says.
 * Returns the number of calls whose values it wrote.
 */
size_t page_timeline_write(struct tables *tables, struct profile *profile,
			   const struct filter *filter, const struct budget *budget);
