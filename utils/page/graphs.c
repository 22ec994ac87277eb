#include "utils/page/graphs.h"

#include "utils/analysis/reshape.h"

/* A chain of a million frames would otherwise take the whole budget. */
#define MAX_LEVELS 1000u

/* In a larger tree, callers are followed only while they have this share of the time. */
#define FEW_NODES 2000u
#define SMALLEST_SHARE 50000u

/* Time counts once however often one function's call of another is nested in itself. */
static void collect_callees(struct tree *to, const struct tree *from)
{
	number_array path = { 0 }, open = { 0 };
	uint32_t depth = 0;

	tree_init(to);
	for (uint32_t at = TREE_ROOT; (at = tree_next(from, at, TREE_ROOT, &depth)) != TREE_ROOT;) {
		const struct tree_node *node = &from->nodes.items[at];

		while (path.count && path.count + 1 >= depth)
			open.items[path.items[--path.count]]--;
		if (node->parent == TREE_ROOT)
			continue;

		uint32_t caller =
			tree_child(to, TREE_ROOT, from->nodes.items[node->parent].function);
		uint32_t edge = *array_add(&path) = tree_child(to, caller, node->function);

		while (open.count <= edge)
			array_add(&open);

		uint64_t time = open.items[edge]++ ? 0 : node->total;

		to->nodes.items[edge].calls += node->calls;
		to->nodes.items[edge].resumes += node->resumes;
		to->nodes.items[edge].total += time;
		to->nodes.items[caller].total += time;
		to->nodes.items[TREE_ROOT].total += time;
	}
	free(path.items);
	free(open.items);
}

static void add_to_difference(struct graphs *graphs, const struct profile *profile)
{
	const struct tree *from = &profile->tree;
	struct tree *to = &graphs->difference;
	uint32_t *places = memory_zeroed(from->nodes.count, sizeof(*places));

	for (size_t i = 0; i < from->nodes.count; i++) {
		const struct tree_node *node = &from->nodes.items[i];

		if (i != TREE_ROOT)
			places[i] = tree_child(to, places[node->parent],
					       profile->entries[node->function]);

		struct tree_node *sum = &to->nodes.items[places[i]];

		sum->total += node->total;
		sum->self += node->self;
		sum->calls += node->calls;
		while (graphs->shares.count <= places[i])
			array_add(&graphs->shares);
		if (profile == graphs->before)
			graphs->shares.items[places[i]] =
				(struct graphs_share){ node->total, node->self, node->calls };
	}
	free(places);
}

void graphs_init(struct graphs *graphs, const struct profile *profile, const struct profile *before)
{
	const struct tree *tree = &profile->tree;
	uint64_t least = tree->nodes.items[TREE_ROOT].total / SMALLEST_SHARE + 1;

	*graphs = (struct graphs){ .profile = profile, .before = before };
	reshape_bottom_up(&graphs->bottom_up, tree, 0, tree->nodes.count > FEW_NODES ? least : 0);
	collect_callees(&graphs->callees, tree);
	tree_init(&graphs->difference);
	if (before) {
		add_to_difference(graphs, profile);
		add_to_difference(graphs, before);
	}
}

void graphs_free(struct graphs *graphs)
{
	tree_free(&graphs->bottom_up);
	tree_free(&graphs->callees);
	tree_free(&graphs->difference);
	free(graphs->shares.items);
}

/* A parent has no less time than its child, and a smaller index, so it stays before it. */
static int compare_by_total(const void *left, const void *right, void *context)
{
	const struct tree_node *nodes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return nodes[a].total != nodes[b].total ? ORDER(nodes[b].total, nodes[a].total)
						: ORDER(a, b);
}

/* The root, and then the nodes to keep, by total time. */
static number_array choose_nodes(const struct tree *tree, size_t most)
{
	uint32_t *levels = memory_zeroed(tree->nodes.count, sizeof(*levels));
	number_array chosen = { 0 };

	*array_add(&chosen) = TREE_ROOT;
	for (uint32_t i = 1; i < tree->nodes.count; i++)
		if ((levels[i] = levels[tree->nodes.items[i].parent] + 1) <= MAX_LEVELS)
			*array_add(&chosen) = i;
	qsort_r(chosen.items + 1, chosen.count - 1, sizeof(uint32_t), compare_by_total,
		tree->nodes.items);
	if (chosen.count > most + 1)
		chosen.count = most + 1;
	free(levels);
	return chosen;
}

/* `rows` is NULL for a tree by entry in the catalogue, and `shares` for any other. */
static void write_tree(struct tables *tables, const char *name, const struct tree *tree,
		       const uint32_t *rows, const struct graphs_share *shares,
		       const struct budget *budget)
{
	number_array chosen = choose_nodes(tree, budget->nodes);
	uint32_t *places = memory_zeroed(tree->nodes.count, sizeof(*places));

	for (uint32_t i = 0; i < chosen.count; i++) {
		uint32_t index = chosen.items[i];
		const struct tree_node *node = &tree->nodes.items[index];
		struct graphs_share before = shares ? shares[index] : (struct graphs_share){ 0 };
		size_t row = rows ? rows[node->function] : node->function;

		places[index] = i;
		tables_add(tables, NUMBER("parent", places[node->parent]),
			   NUMBER("function", row < budget->functions ? row : budget->functions),
			   NUMBER("total", node->total - before.total),
			   NUMBER("self", node->self - before.self),
			   NUMBER("calls", node->calls - before.calls),
			   NUMBER("resumes", node->resumes), NUMBER("totalBefore", before.total),
			   NUMBER("selfBefore", before.self), NUMBER("callsBefore", before.calls));
	}
	tables_end(tables, name);
	free(places);
	free(chosen.items);
}

void graphs_write(struct tables *tables, const struct graphs *graphs, const struct budget *budget)
{
	const uint32_t *rows = graphs->profile->rows;

	write_tree(tables, "topDown", &graphs->profile->tree, rows, NULL, budget);
	write_tree(tables, "bottomUp", &graphs->bottom_up, rows, NULL, budget);
	write_tree(tables, "callees", &graphs->callees, rows, NULL, budget);
	if (graphs->before)
		write_tree(tables, "difference", &graphs->difference, NULL, graphs->shares.items,
			   budget);
}
