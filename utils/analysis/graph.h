/* The merged call tree as the user asks for it, and the callers and callees of a function in it. */
#pragma once

#include "utils/analysis/tree.h"

struct graph_options {
	bool fold_recursion;
	bool fold_interpreter;
	bool is_by_site; /* see tree_collect_by_site() */
	int weight;	 /* enum weight; see heap_tree.h. Bytes need the trace's heap */
};

/* The filter's depth counts the levels that are shown, so it is applied after folding. */
void graph_collect(struct tree *tree, struct trace *trace, const struct filter *filter,
		   const struct graph_options *options);

/* One walk gives a tree for each weight but time, whose own is left alone. */
void graph_collect_bytes(struct tree trees[WEIGHTS], struct trace *trace,
			 const struct filter *filter, const struct graph_options *options);

/* The functions that a name or a pattern means. */
struct graph_focus {
	const struct trace *trace;
	struct tree tree;
	number_array functions; /* those that are in the tree, longest total time first */
	bool fold_recursion;
	uint32_t levels;
	bool is_in_bytes;
};

/* `wanted` is the exact name of some functions, or else a pattern as for -F. */
void graph_focus(struct graph_focus *focus, struct trace *trace, const struct filter *filter,
		 const struct graph_options *options, const char *wanted);
void graph_focus_free(struct graph_focus *focus);

/* These initialise and sort `to`. The filter's depth counts from the function. */
void graph_callers(struct tree *to, const struct graph_focus *focus, uint32_t function);
void graph_callees(struct tree *to, const struct graph_focus *focus, uint32_t function);
