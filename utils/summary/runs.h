/* What a run of library frames is in, and what it ends in. For this folder alone. */
#pragma once

#include "utils/summary/outline.h"

/* Fills in `libraries` and `end` of the summary's rows. `shown` has the outline's node for each. */
void runs_describe(struct summary *summary, const uint32_t *shown);

/* The packages with most time among the module bodies at these nodes of the paths. */
void runs_name_imports(const struct paths *paths, const number_array *bodies,
		       const char *packages[SUMMARY_LIBRARIES]);
