#include "utils/analysis/edges.h"

static void count(struct edge_counts *counts, const struct tree_node *node, uint64_t all_calls,
		  bool is_recursive)
{
	counts_merge(&counts->counts, &node->counts);
	counts->total -= is_recursive ? node->total : 0;
	counts->tracer -= is_recursive ? node->tracer : 0;
	counts->outermost_calls += is_recursive ? 0 : node->calls;
	counts->all_calls += is_recursive ? 0 : all_calls;
	counts->time += node->total;
	counts->is_seen = true;
}

/* By node: its calls and those of all below it. Malloc'd. */
static uint64_t *add_up_calls(const struct tree *tree)
{
	uint64_t *sums = memory_zeroed(tree->nodes.count, sizeof(*sums));

	for (size_t i = tree->nodes.count - 1; i != TREE_ROOT; i--) {
		sums[i] += tree->nodes.items[i].calls;
		sums[tree->nodes.items[i].parent] += sums[i];
	}
	return sums;
}

void edges_collect(struct edges *edges, const struct tree *tree, const struct trace *trace,
		   enum edges_order order)
{
	AUTO_FREE uint32_t *open = memory_zeroed(trace->functions.count, sizeof(*open));
	AUTO_FREE uint64_t *all_calls = add_up_calls(tree);
	uint32_t last = TREE_ROOT; /* the node before this one, whose path `open` counts */
	AUTO(intern_free) struct intern keys = { 0 };

	*edges = (struct edges){
		.functions = memory_zeroed(trace->functions.count, sizeof(*edges->functions)),
	};
	tree_for_each(at, depth, tree) {
		const struct tree_node *node = &tree->nodes.items[at];

		for (; last != node->parent; last = tree->nodes.items[last].parent)
			open[tree->nodes.items[last].function]--;

		uint32_t caller = tree->nodes.items[last].function;
		const uint32_t key[] = { last == TREE_ROOT ? EDGES_NO_CALLER : caller,
					 node->function,
					 trace_site_is_in(trace, node->site, caller) ? node->site
										     : 0 };
		uint32_t index = intern_add(&keys, key, sizeof(key));
		bool is_recursive = open[node->function]++ > 0;

		if (index == edges->all.count)
			*array_add(&edges->all) =
				(struct edge){ .caller = key[0], .callee = key[1], .site = key[2] };
		count(&edges->all.items[index].counts, node, all_calls[at], is_recursive);
		count(&edges->functions[node->function], node, all_calls[at], is_recursive);
		last = at;
	}
	array_for_each(edge, &edges->all)
		edge->order = order == EDGES_BY_CALLER
				      ? (uint64_t)edge->caller << 32 | edge->callee
				      : (uint64_t)edge->callee << 32 | edge->caller;
	array_sort_by(&edges->all, order);
}

void edges_free(struct edges *edges)
{
	free(edges->functions);
	free(edges->all.items);
}
