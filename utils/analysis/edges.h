/* The call graph: a calling-context tree added up by function, and by caller and callee. */
#pragma once

#include "utils/analysis/tree.h"

#define EDGES_NO_CALLER UINT32_MAX

/* A function's are the sums of those of the edges that lead to it, and are as in stats.h. */
struct edge_counts {
	WITH_COUNTS;
	uint64_t outermost_calls; /* those that are not recursive */
	uint64_t all_calls;	  /* those made during `total`, by any function */
	uint64_t time;		  /* the total, with what recursive calls would add */
	bool is_seen;
};

struct edge {
	uint32_t caller; /* or EDGES_NO_CALLER, for an outermost frame */
	uint32_t callee;
	uint32_t site;	/* in a tree by site: the caller's own line that makes the calls, or 0 */
	uint64_t order; /* caller and callee together, with the one to sort by in the upper half */
	struct edge_counts counts;
};

struct edges {
	struct edge_counts *functions; /* by index in the trace */
	ARRAY(struct edge) all;
};

enum edges_order {
	EDGES_BY_CALLER,
	EDGES_BY_CALLEE
};

void edges_collect(struct edges *edges, const struct tree *tree, const struct trace *trace,
		   enum edges_order order);
void edges_free(struct edges *edges);
