/*
 * The page's trees, as the tables topDown, bottomUp and difference, and its edges. Of a tree that
 * is over the budget the nodes with the most time are kept. Their figures stay exact, so a node's
 * width less its self time and its children's widths is the time of the children that were left
 * out.
 */
#pragma once

#include "utils/analysis/edges.h"
#include "utils/page/profile.h"
#include "utils/page/tables.h"

struct graphs {
	const struct profile *profile;
	const struct profile *before; /* or NULL */
	struct tree bottom_up;
	struct idle_node *bottom_up_idle; /* by its node */
	struct edges edges;		  /* those with the most time first */
	struct tree difference;		  /* the sum of both traces, by entry in the catalogue */
	struct counts *shares;		  /* by its node: what the earlier trace added */

	/* By enum weight, from the first in bytes. Zeroed unless the trace's heap is loaded. */
	struct tree bytes[WEIGHTS];
	struct tree bytes_bottom_up[WEIGHTS];
};

/* After catalogue_init(). */
void graphs_init(struct graphs *graphs, const struct profile *profile,
		 const struct profile *before);
void graphs_add_bytes(struct graphs *graphs, const struct filter *filter);
void graphs_free(struct graphs *graphs);

/* After catalogue_write(). */
void graphs_write(struct tables *tables, const struct graphs *graphs, const struct budget *budget);
