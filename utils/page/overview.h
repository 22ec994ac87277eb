/* What xtrace summary says, as tables for web/summary.js. */
#pragma once

#include "utils/page/profile.h"
#include "utils/summary/summary.h"

struct longest_call {
	uint32_t function;
	uint64_t start;
	uint64_t end;
};

/* A zeroed one gives empty tables. */
struct overview {
	struct summary summary;

	/* A timeline that has coroutines in steps cannot tell which of their calls took longest. */
	ARRAY(struct longest_call) longest;
};

/*
 * `words` are as for summary_collect(). Call this before collecting a profile, so that their call
 * trees are not in memory together.
 */
void overview_init(struct overview *overview, struct trace *trace, const struct filter *filter,
		   const string_array *words);
void overview_free(struct overview *overview);

/* After catalogue_write(). */
void overview_write(struct tables *tables, const struct overview *overview,
		    const struct profile *profile);
