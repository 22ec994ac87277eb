/* Holding functions to budgets of bytes. xtrace-check(1) says what counts. */
#pragma once

#include "utils/gate/budget.h"

/* Adds the overruns to the spending. The trace's heap must be loaded. */
void byte_budgets_collect(struct spending *spending, const struct rules *rules,
			  struct comparison *comparison, struct trace *trace,
			  const struct filter *filter);
