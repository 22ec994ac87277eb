/* The calling-context tree: a node for each distinct call path, over all threads. */
#pragma once

#include "utils/analysis/counts.h"

#define TREE_ROOT 0u /* no function's: its children are the outermost frames */

/* A parent comes before its children. */
struct tree_node {
	uint32_t function; /* an index in trace->functions */
	uint32_t parent;
	uint32_t first_child; /* these two are TREE_ROOT where there is none */
	uint32_t next_sibling;
	uint32_t site; /* an index in trace->sites; 0 unless the tree is by site */
	WITH_COUNTS;
	uint64_t folded; /* see reshape_fold_recursion() */
};

struct tree {
	ARRAY(struct tree_node) nodes;

	uint32_t *slots; /* the nodes, by parent, function and site */
	size_t slot_count;
	uint32_t current; /* of the innermost open frame */
};

void tree_init(struct tree *tree);
void tree_free(struct tree *tree);

/* Initialises the tree, and fills it from a walk of its own. It has any frames of sampled.h. */
void tree_collect(struct tree *tree, struct trace *trace, const struct filter *filter);

/* The same, with a node for each line that calls a function, if the trace has sites. */
void tree_collect_by_site(struct tree *tree, struct trace *trace, const struct filter *filter);

/* As tree_collect(), but never with sampled frames. */
void tree_collect_traced(struct tree *tree, struct trace *trace, const struct filter *filter);

/* For a caller with its own WALK_BY_THREAD. Marks are skipped. */
void tree_add(struct tree *tree, const struct walk_batch *batch);

/*
 * Adds all of `from` to `into`. For a tree of another trace, `functions` gives the number that each
 * of its functions has in `into`; otherwise it is NULL. Returns where each node went, malloc'd.
 */
uint32_t *tree_merge(struct tree *into, const struct tree *from, const uint32_t *functions);

/* Finds or adds a node, for a tree that is derived from another. Adding moves the nodes. */
uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t function);
uint32_t tree_child_at(struct tree *tree, uint32_t parent, uint32_t function, uint32_t site);

/* As tree_child(), but gives TREE_ROOT if there is no such node. */
uint32_t tree_find(const struct tree *tree, uint32_t parent, uint32_t function);
uint32_t tree_find_at(const struct tree *tree, uint32_t parent, uint32_t function, uint32_t site);

/* The sum over all nodes. It is the root's total, but for work that runs beside its host. */
uint64_t tree_self_time(const struct tree *tree);

/* Links each node's children by total time, largest first. */
void tree_sort(struct tree *tree);

/* The same in another order. `compare` is given the uint32_t indexes of two nodes. */
void tree_sort_with(struct tree *tree, int (*compare)(const void *, const void *, void *),
		    void *context);

/* The node after this one, depth first and within `top`, or TREE_ROOT. Keeps `*depth` in step. */
uint32_t tree_next(const struct tree *tree, uint32_t node, uint32_t top, uint32_t *depth);

/* Visits each node but the root, depth first. Declares its index, and its depth from 1. */
#define tree_for_each(at, depth, tree)                                                             \
	for (uint32_t(at) = TREE_ROOT, (depth) = 0;                                                \
	     ((at) = tree_next((tree), (at), TREE_ROOT, &(depth))) != TREE_ROOT;)
