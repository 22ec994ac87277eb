/* The exact aggregates of one trace, from which a page is written. */
#pragma once

#include "utils/analysis/idle.h"
#include "utils/analysis/stats.h"
#include "utils/analysis/times.h"
#include "utils/analysis/tree.h"
#include "utils/page/tables.h"
#include "utils/page/tracks.h"

#define PROFILE_NO_ENTRY UINT32_MAX /* of a function that has no frame */

struct profile {
	struct trace *trace;
	const struct waits *waits; /* or NULL */
	struct stats stats;
	struct times times;
	struct tree tree;
	struct idle idle;
	uint64_t *idle_selves; /* by function: the part of its self time that is idle */
	struct tracks tracks;

	/* By function: its place in the catalogue, and its row in the page. See catalogue.h. */
	uint32_t *entries;
	uint32_t *rows;
};

void profile_collect(struct profile *profile, struct trace *trace, const struct filter *filter,
		     const struct waits *waits);
void profile_free(struct profile *profile);

/*
 * The column `rough` of a row that has these counts, with a bit for each figure that is rough.
 * `before` is the earlier trace, or NULL if `earlier` is not of one. web/times.js names the bits.
 */
struct cell profile_rough_cell(const struct profile *profile, const struct counts *counts,
			       const struct profile *before, const struct counts *earlier);

/* The first bit that is left for a table's other figures. */
#define PROFILE_ROUGH_NEXT 16
