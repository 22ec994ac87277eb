/* The exact aggregates of one trace, from which a page is written. */
#pragma once

#include "utils/analysis/stats.h"
#include "utils/analysis/tree.h"
#include "utils/page/tracks.h"

struct profile {
	struct trace *trace;
	const struct waits *waits; /* or NULL */
	struct stats stats;
	struct tree tree;
	struct tracks tracks;

	/* By function: its place in the catalogue, and its row in the page. See catalogue.h. */
	uint32_t *entries;
	uint32_t *rows;
};

void profile_collect(struct profile *profile, struct trace *trace, const struct filter *filter,
		     const struct waits *waits);
void profile_free(struct profile *profile);
