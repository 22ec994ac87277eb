#include "utils/analysis/heap_tree.h"

#include <sys/param.h>

static void add_batch(struct heap_tree *bytes, const struct walk_batch *batch, bool is_by_site)
{
	struct tree *tree = &bytes->tree;

	walk_for_each(event, batch) {
		if (!(event->flags & WALK_EXIT)) {
			tree->current = tree_child_at(tree, tree->current, event->function,
						      is_by_site ? event->site : 0);
			continue;
		}

		struct tree_node *node = &tree->nodes.items[tree->current];
		const struct values *values = walk_values(batch, event);

		counts_add_exit(&node->counts, event, true);
		if (values)
			heap_sums_add(array_at(&bytes->selves, tree->current), &values->heap.self);
		tree->current = node->parent;
	}
}

void heap_tree_collect(struct heap_tree *bytes, struct trace *trace, const struct filter *filter,
		       bool is_by_site)
{
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	*bytes = (struct heap_tree){ 0 };
	tree_init(&bytes->tree);
	walk_keep_heap(walk);
	for (struct walk_batch batch; walk_next(walk, &batch);)
		add_batch(bytes, &batch, is_by_site);
	walk_end(walk, &trace->gaps);
	array_at(&bytes->selves, bytes->tree.nodes.count - 1);
}

void heap_tree_free(struct heap_tree *bytes)
{
	tree_free(&bytes->tree);
	free(bytes->selves.items);
}

void heap_tree_weigh(struct tree *to, const struct heap_tree *from, enum weight weight)
{
	size_t count = from->tree.nodes.count;

	tree_init(to);
	for (size_t i = 1; i < count; i++) {
		const struct tree_node *node = &from->tree.nodes.items[i];
		uint64_t bytes = heap_sums_weigh(&from->selves.items[i], weight);
		uint64_t sampled = MIN(from->selves.items[i].sampled, bytes);
		uint32_t place = tree_child_at(to, node->parent, node->function, node->site);

		to->nodes.items[place].counts =
			(struct counts){ node->calls, node->resumes, bytes,
					 sampled,     bytes,	     .self_tracer = sampled };
	}
	for (size_t i = count; i-- > 1;)
		counts_add_total(&to->nodes.items[to->nodes.items[i].parent].counts,
				 &to->nodes.items[i].counts);
}

void heap_tree_drop_empty(struct tree *tree, bool keeps_outermost)
{
	AUTO_FREE uint32_t *places = memory_zeroed(tree->nodes.count, sizeof(*places));
	struct tree kept;

	tree_init(&kept);
	kept.nodes.items[TREE_ROOT].counts = tree->nodes.items[TREE_ROOT].counts;
	for (size_t i = 1; i < tree->nodes.count; i++) {
		const struct tree_node *node = &tree->nodes.items[i];
		bool is_outermost = node->parent == TREE_ROOT;

		if (is_outermost ? !node->total && !keeps_outermost
				 : !places[node->parent] || (!node->total && !node->folded))
			continue;
		places[i] = tree_child_at(&kept, places[node->parent], node->function, node->site);
		kept.nodes.items[places[i]].counts = node->counts;
		kept.nodes.items[places[i]].folded = node->folded;
	}
	tree_free(tree);
	*tree = kept;
}
