#include "utils/analysis/tree.h"

#include "utils/analysis/sampled.h"
#include "utils/trace/parts.h"

#define FIRST_SLOT_COUNT 1024u

void tree_init(struct tree *tree)
{
	*tree = (struct tree){
		.slots = memory_zeroed(FIRST_SLOT_COUNT, sizeof(*tree->slots)),
		.slot_count = FIRST_SLOT_COUNT,
	};
	array_add(&tree->nodes);
}

void tree_free(struct tree *tree)
{
	free(tree->nodes.items);
	free(tree->slots);
}

static inline uint32_t *find_slot(const struct tree *tree, uint32_t parent, uint32_t function,
				  uint32_t site)
{
	size_t at = (((uint64_t)parent << 32 | function) + ((uint64_t)site << 16)) *
			    0x9e3779b97f4a7c15u >>
		    32;

	for (;; at++) {
		uint32_t *slot = &tree->slots[at & (tree->slot_count - 1)];
		const struct tree_node *node = &tree->nodes.items[*slot];

		if (*slot == TREE_ROOT ||
		    (node->parent == parent && node->function == function && node->site == site))
			return slot;
	}
}

static void grow(struct tree *tree)
{
	free(tree->slots);
	tree->slot_count *= 2;
	tree->slots = memory_zeroed(tree->slot_count, sizeof(*tree->slots));
	for (uint32_t i = 1; i < tree->nodes.count; i++)
		*find_slot(tree, tree->nodes.items[i].parent, tree->nodes.items[i].function,
			   tree->nodes.items[i].site) = i;
}

static void link_first(struct tree *tree, uint32_t index)
{
	struct tree_node *node = &tree->nodes.items[index];

	node->next_sibling = tree->nodes.items[node->parent].first_child;
	tree->nodes.items[node->parent].first_child = index;
}

uint32_t tree_find_at(const struct tree *tree, uint32_t parent, uint32_t function, uint32_t site)
{
	return *find_slot(tree, parent, function, site);
}

uint32_t tree_find(const struct tree *tree, uint32_t parent, uint32_t function)
{
	return tree_find_at(tree, parent, function, 0);
}

uint32_t tree_child_at(struct tree *tree, uint32_t parent, uint32_t function, uint32_t site)
{
	uint32_t *slot = find_slot(tree, parent, function, site);

	if (*slot != TREE_ROOT)
		return *slot;

	uint32_t index = *slot = (uint32_t)tree->nodes.count;

	*array_add(&tree->nodes) =
		(struct tree_node){ .function = function, .parent = parent, .site = site };
	link_first(tree, index);
	if (2 * tree->nodes.count > tree->slot_count)
		grow(tree);
	return index;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t function)
{
	return tree_child_at(tree, parent, function, 0);
}

static inline void add(struct tree *tree, const struct walk_batch *batch, bool is_by_site)
{
	walk_for_each(event, batch) {
		if (event->flags & WALK_MARK)
			continue;
		if (!(event->flags & WALK_EXIT)) {
			tree->current = tree_child_at(tree, tree->current, event->function,
						      is_by_site ? event->site : 0);
			continue;
		}

		struct tree_node *node = &tree->nodes.items[tree->current];

		counts_add_exit(&node->counts, event, true);
		tree->current = node->parent;

		/* In the logical tree, a frame's own figure lacks the cost of the work beside it.
		 */
		tree->nodes.items[TREE_ROOT].tracer += event->self_tracer;
		if (node->parent == TREE_ROOT)
			tree->nodes.items[TREE_ROOT].total += event->duration;
	}
}

void tree_add(struct tree *tree, const struct walk_batch *batch)
{
	add(tree, batch, false);
}

static void *new_part(const void *context)
{
	struct tree *tree = memory_resize(NULL, 1, sizeof(*tree));

	(void)context;
	tree_init(tree);
	return tree;
}

static void add_to_part(void *tree, const struct walk_batch *batch)
{
	tree_add(tree, batch);
}

static void add_to_part_by_site(void *tree, const struct walk_batch *batch)
{
	add(tree, batch, true);
}

static void merge_part(void *whole, const void *part)
{
	free(tree_merge(whole, part, NULL));
}

static size_t count_nodes(const void *tree)
{
	return ((const struct tree *)tree)->nodes.count;
}

static void free_part(void *tree)
{
	tree_free(tree);
	free(tree);
}

static void collect(struct tree *tree, struct trace *trace, const struct filter *filter,
		    bool is_by_site)
{
	const struct parts_consumer consumer = {
		.new_sum = new_part,
		.add = is_by_site ? add_to_part_by_site : add_to_part,
		.merge = merge_part,
		.count_items = count_nodes,
		.free_sum = free_part,
	};

	tree_init(tree);
	parts_add_up(trace, filter, &consumer, tree);
}

void tree_collect_traced(struct tree *tree, struct trace *trace, const struct filter *filter)
{
	collect(tree, trace, filter, false);
}

void tree_collect(struct tree *tree, struct trace *trace, const struct filter *filter)
{
	collect(tree, trace, filter, false);
	free(sampled_graft(tree, trace, filter, false));
}

void tree_collect_by_site(struct tree *tree, struct trace *trace, const struct filter *filter)
{
	collect(tree, trace, filter, true);
	free(sampled_graft(tree, trace, filter, true));
}

uint32_t *tree_merge(struct tree *into, const struct tree *from, const uint32_t *functions)
{
	uint32_t *places = memory_zeroed(from->nodes.count, sizeof(*places));

	for (size_t i = 0; i < from->nodes.count; i++) {
		const struct tree_node *node = &from->nodes.items[i];

		if (i != TREE_ROOT)
			places[i] = tree_child_at(into, places[node->parent],
						  functions ? functions[node->function]
							    : node->function,
						  functions ? 0 : node->site);
		counts_merge(&into->nodes.items[places[i]].counts, &node->counts);
		into->nodes.items[places[i]].folded += node->folded;
	}
	return places;
}

uint64_t tree_self_time(const struct tree *tree)
{
	uint64_t sum = 0;

	array_for_each(node, &tree->nodes)
		sum += node->self;
	return sum;
}

void tree_sort_with(struct tree *tree, int (*compare)(const void *, const void *, void *),
		    void *context)
{
	size_t count = tree->nodes.count;
	AUTO_FREE uint32_t *order = memory_resize(NULL, count, sizeof(*order));

	for (uint32_t i = 0; i < count; i++) {
		order[i] = i;
		tree->nodes.items[i].first_child = TREE_ROOT;
	}
	qsort_r(order + 1, count - 1, sizeof(*order), compare, context);
	for (size_t i = count; i-- > 1;)
		link_first(tree, order[i]);
}

void tree_sort(struct tree *tree)
{
	tree_sort_with(tree, compare_indexed, INDEXED_BY(tree->nodes.items, total));
}

uint32_t tree_next(const struct tree *tree, uint32_t node, uint32_t top, uint32_t *depth)
{
	const struct tree_node *nodes = tree->nodes.items;

	if (nodes[node].first_child != TREE_ROOT) {
		++*depth;
		return nodes[node].first_child;
	}
	for (; node != top && nodes[node].next_sibling == TREE_ROOT; node = nodes[node].parent)
		--*depth;
	return node == top ? TREE_ROOT : nodes[node].next_sibling;
}
