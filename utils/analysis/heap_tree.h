/* Call trees that are measured in bytes. The trace's heap must be loaded. */
#pragma once

#include "utils/analysis/tree.h"

struct heap_tree {
	struct tree tree;
	ARRAY(struct heap_sums) selves; /* by node */
};

void heap_tree_collect(struct heap_tree *bytes, struct trace *trace, const struct filter *filter,
		       bool is_by_site);
void heap_tree_free(struct heap_tree *bytes);

/*
 * Initialises a tree with the same nodes and calls, whose `total` and `self` are bytes. Its
 * `tracer` and `self_tracer` are the parts of those that may come from samples. So all that
 * reshapes, sorts or prunes a tree of times does the same for this one.
 */
void heap_tree_weigh(struct tree *to, const struct heap_tree *from, enum weight weight);

/* Leaves out the nodes that have no bytes; with `keeps_outermost`, not the root's children. */
void heap_tree_drop_empty(struct tree *tree, bool keeps_outermost);
