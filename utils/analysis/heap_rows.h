/* Adding bytes up into the rows of statistics. For stats.c alone. */
#pragma once

#include "utils/analysis/stats.h"

/* `places` is as for row_sums_collect(). A row may be seen only here, if it has no calls. */
void heap_rows_add(struct stats *stats, struct trace *trace, const struct filter *filter,
		   const uint32_t *places);
