/* Filling a side of a comparison from traces. */
#pragma once

#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

/* Adds a run to the side, as far as its coverage goes. The tree is that of the trace. */
void collect_run(struct comparison *comparison, enum side side, const struct trace *trace,
		 const struct tree *tree, const struct rules *rules);
