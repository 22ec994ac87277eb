#include "utils/analysis/prune.h"

#include <math.h>

/* However many nodes it leaves, a larger share would hide what the time went into. */
#define LARGEST_CHOICE 5

struct pruned *prune_tree(struct tree *tree, double percent)
{
	struct tree_node *nodes = tree->nodes.items;
	struct pruned *pruned = memory_zeroed(tree->nodes.count, sizeof(*pruned));
	double least = percent * (double)nodes[TREE_ROOT].total;

	/* Children come first this way, and all those of a small node are small too. */
	for (size_t i = tree->nodes.count; i--;) {
		for (uint32_t *link = &nodes[i].first_child; *link != TREE_ROOT;) {
			struct tree_node *child = &nodes[*link];

			if (child->folded || 100 * (double)child->total >= least) {
				link = &child->next_sibling;
				continue;
			}
			pruned[i].total += child->total;
			pruned[i].tracer += child->tracer;
			pruned[i].paths += 1 + pruned[*link].paths;
			*link = child->next_sibling;
		}
	}
	return pruned;
}

double prune_choose(const struct tree *tree, size_t count)
{
	AUTO_FREE ARRAY(uint64_t) totals = { 0 };

	for (size_t i = 1; i < tree->nodes.count; i++)
		*array_add(&totals) = tree->nodes.items[i].total;
	if (totals.count <= count || !tree->nodes.items[TREE_ROOT].total)
		return 0;
	array_sort(&totals, compare_numbers);

	/* The next number of one digit above the share of the first node that is too many. */
	double share = 100 * ((double)totals.items[totals.count - 1 - count] + 0.5) /
		       (double)tree->nodes.items[TREE_ROOT].total;
	double scale = pow(10, -floor(log10(share)));

	return fmin(ceil(share * scale) / scale, LARGEST_CHOICE);
}
