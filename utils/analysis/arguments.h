/*
 * Calls and times, added up by the value of one argument.
 *
 * Only the calls that have the argument count, as if all others were hidden. A call that passes its
 * value on to another function is not counted besides that one, so that a statement which goes
 * through three layers of a library is one call, with the time of the outermost.
 */
#pragma once

#include "utils/analysis/stats.h"
#include "utils/base/map.h"

/* The row of all the values that have none of their own. */
#define ARGUMENTS_OTHERS "<other values>"

struct argument_name {
	const char *name;
	const struct function *function; /* the first that had it */
	uint64_t calls;
};

/* What a reader of the rows should know. */
struct argument_findings {
	uint64_t passed_on; /* calls that were not counted for that reason */
	uint64_t suspended; /* calls of which only the first step has been timed */
	uint64_t others;    /* calls in the row ARGUMENTS_OTHERS */
	size_t cut;	    /* rows whose value lacks its end */

	/* If no call has the argument: those that the calls have, the commonest first. */
	MAP(struct argument_name) names;
};

/* As stats_collect(). Free `findings->names` with map_free(). */
void arguments_collect(struct stats *stats, struct argument_findings *findings, struct trace *trace,
		       const struct filter *filter, const char *name, const struct waits *waits);
