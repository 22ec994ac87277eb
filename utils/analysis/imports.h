/*
 * The time of each module's import, as python -X importtime gives it. A row's total runs from the
 * search for the module to the end of its body, and its self time lacks that of the imports in it.
 */
#pragma once

#include "utils/analysis/stats.h"

/* The row of the imports whose modules the trace does not name. It has only their self times. */
#define IMPORTS_UNNAMED "<unnamed>"

/* What the rows lack. */
struct import_findings {
	uint64_t unnamed;  /* imports, as in a trace from the first release */
	bool has_python_2; /* of whose imports only the bodies of Python modules are seen */
};

/*
 * Fills `stats` with a row for each module, as stats_collect() would. The filter's depth counts
 * imports, and its `own_code` keeps those that the project's code makes.
 *
 * This takes a walk of its own, on one core. A caller that has a tree can first see whether
 * FUNCTION_IMPORT has enough time to be worth that.
 */
void imports_collect(struct stats *stats, struct import_findings *findings, struct trace *trace,
		     const struct filter *filter, const struct waits *waits);
