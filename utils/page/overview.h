/* What xtrace summary says, as tables for web/summary.js. */
#pragma once

#include "utils/page/profile.h"
#include "utils/summary/summary.h"

/* `words` are as for summary_collect(). */
void overview_init(struct summary *summary, struct trace *trace, const struct filter *filter,
		   const string_array *words);

/* After catalogue_write(). */
void overview_write(struct tables *tables, const struct summary *summary,
		    const struct profile *profile);
