/* Leaving the small call paths out of a merged tree, with an account of what they held. */
#pragma once

#include "utils/analysis/tree.h"

/* What was left out directly under one node. */
struct pruned {
	uint64_t total;
	uint64_t tracer;
	uint64_t paths; /* with those further down */
};

/*
 * Unlinks each node that has less than `percent` of the root's total, and keeps the order of the
 * rest. A node's total is then its self time, its children's totals and its pruned total. Returns a
 * struct pruned for each node, the root too, malloc'd.
 */
struct pruned *prune_tree(struct tree *tree, double percent);

/* A round percentage that leaves about `count` nodes at most, or 0 if the tree has no more. */
double prune_choose(const struct tree *tree, size_t count);
