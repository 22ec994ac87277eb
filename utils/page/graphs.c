#include "utils/page/graphs.h"

#include "utils/analysis/graph.h"
#include "utils/analysis/heap_notes.h"
#include "utils/analysis/heap_tree.h"
#include "utils/analysis/reshape.h"

/* A chain of a million frames would otherwise take the whole budget. */
#define MAX_LEVELS 1000u

/* In a larger tree, callers are followed only while they have this share of the time. */
#define FEW_NODES 2000u
#define SMALLEST_SHARE 50000u

/* These share the budget of one tree of times. */
#define BYTE_TREES (WEIGHTS - 1)

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return a->counts.time != b->counts.time ? ORDER(b->counts.time, a->counts.time)
						: ORDER(a->order, b->order);
}

static void find_difference(struct graphs *graphs, const struct profile *after,
			    const struct profile *before)
{
	free(tree_merge(&graphs->difference, &after->tree, after->entries));

	AUTO_FREE uint32_t *places =
		tree_merge(&graphs->difference, &before->tree, before->entries);

	graphs->shares = memory_zeroed(graphs->difference.nodes.count, sizeof(*graphs->shares));
	for (size_t i = 0; i < before->tree.nodes.count; i++)
		graphs->shares[places[i]] = before->tree.nodes.items[i].counts;
}

/* Turns the idle time alone upside down, and looks its paths up in the whole. */
static void find_bottom_up_idle(struct graphs *graphs)
{
	const struct profile *profile = graphs->profile;
	const struct tree *tree = &profile->tree, *whole = &graphs->bottom_up;
	AUTO_FREE uint32_t *copies = memory_zeroed(tree->nodes.count, sizeof(*copies));
	struct tree alone, turned;

	tree_init(&alone);
	for (uint32_t i = 1; i < tree->nodes.count; i++) {
		const struct tree_node *node = &tree->nodes.items[i];

		if (!profile->idle.nodes[i].time)
			continue;
		copies[i] = tree_child(&alone, copies[node->parent], node->function);
		alone.nodes.items[copies[i]].self = profile->idle.nodes[i].self;
	}
	reshape_bottom_up(&turned, &alone, 0, 1);

	AUTO_FREE uint32_t *places = memory_zeroed(turned.nodes.count, sizeof(*places));
	struct idle_node *idle = memory_zeroed(whole->nodes.count, sizeof(*idle));

	for (uint32_t i = 1; i < turned.nodes.count; i++) {
		const struct tree_node *node = &turned.nodes.items[i];

		if (node->parent == TREE_ROOT || places[node->parent] != TREE_ROOT)
			places[i] = tree_find(whole, places[node->parent], node->function);
		idle[places[i]].time = node->total;
	}
	idle[TREE_ROOT].time = profile->idle.nodes[TREE_ROOT].time;
	graphs->bottom_up_idle = idle;
	tree_free(&alone);
	tree_free(&turned);
}

static void turn_over(struct tree *to, const struct tree *tree)
{
	uint64_t least = tree->nodes.items[TREE_ROOT].total / SMALLEST_SHARE + 1;

	reshape_bottom_up(to, tree, 0, tree->nodes.count > FEW_NODES ? least : 0);
}

void graphs_init(struct graphs *graphs, const struct profile *profile, const struct profile *before)
{
	const struct tree *tree = &profile->tree;

	*graphs = (struct graphs){ .profile = profile, .before = before };
	turn_over(&graphs->bottom_up, tree);
	find_bottom_up_idle(graphs);
	edges_collect(&graphs->edges, tree, profile->trace, EDGES_BY_CALLER);
	array_sort(&graphs->edges.all, compare_edges);
	tree_init(&graphs->difference);
	if (before)
		find_difference(graphs, profile, before);
}

void graphs_add_bytes(struct graphs *graphs, const struct filter *filter)
{
	if (!graphs->profile->trace->heap)
		return;
	graph_collect_bytes(graphs->bytes, graphs->profile->trace, filter,
			    &(struct graph_options){ 0 });
	for (enum weight weight = WEIGHT_ALLOCATED; weight < WEIGHTS; weight++) {
		turn_over(&graphs->bytes_bottom_up[weight], &graphs->bytes[weight]);
		heap_tree_drop_empty(&graphs->bytes_bottom_up[weight], false);
	}
}

void graphs_free(struct graphs *graphs)
{
	tree_free(&graphs->bottom_up);
	free(graphs->bottom_up_idle);
	edges_free(&graphs->edges);
	tree_free(&graphs->difference);
	free(graphs->shares);
	for (enum weight weight = WEIGHT_ALLOCATED; weight < WEIGHTS; weight++) {
		tree_free(&graphs->bytes[weight]);
		tree_free(&graphs->bytes_bottom_up[weight]);
	}
}

/*
 * The self times of a node and of all below it. That is its total, except with --awaits, where
 * concurrent work adds to it, and work that is shown elsewhere does not.
 */
struct width {
	uint64_t both;
	uint64_t before; /* the earlier trace's part */
};

/* `shares` is as in struct graphs, or NULL. Malloc'd. */
static struct width *find_widths(const struct tree *tree, const struct counts *shares)
{
	struct width *widths = memory_zeroed(tree->nodes.count, sizeof(*widths));

	for (size_t i = tree->nodes.count; i-- > 1;) {
		const struct tree_node *node = &tree->nodes.items[i];

		widths[node->parent].both += widths[i].both += node->self;
		widths[node->parent].before += widths[i].before += shares ? shares[i].self : 0;
	}
	return widths;
}

/* 0 for the usual width, which so takes no room in the page, or else 1 + the width. */
static uint64_t unless_usual(uint64_t width, uint64_t total)
{
	return width == total ? 0 : width + 1;
}

/* The root, and then the nodes to keep, the widest first. */
static number_array choose_nodes(const struct tree *tree, const struct width *widths, size_t most)
{
	AUTO_FREE uint32_t *levels = memory_zeroed(tree->nodes.count, sizeof(*levels));
	number_array chosen = { 0 };

	*array_add(&chosen) = TREE_ROOT;
	for (uint32_t i = 1; i < tree->nodes.count; i++)
		if ((levels[i] = levels[tree->nodes.items[i].parent] + 1) <= MAX_LEVELS)
			*array_add(&chosen) = i;

	/*
	 * A parent is no narrower than its child, and has a smaller index, so it stays before it.
	 */
	qsort_r(chosen.items + 1, chosen.count - 1, sizeof(uint32_t), compare_indexed,
		INDEXED_BY(widths, both));
	if (chosen.count > most + 1)
		chosen.count = most + 1;
	return chosen;
}

static struct counts counts_without(const struct counts *sum, const struct counts *part)
{
	return (struct counts){ .calls = sum->calls - part->calls,
				.total = sum->total - part->total,
				.self = sum->self - part->self,
				.tracer = sum->tracer - part->tracer,
				.self_tracer = sum->self_tracer - part->self_tracer };
}

/* As profile_rough_cell(), for a tree of bytes. */
static struct cell rough_size_cell(const struct graphs *graphs, enum weight weight,
				   const struct counts *counts)
{
	const struct heap *heap = graphs->profile->trace->heap;

	return NUMBER("rough",
		      heap_is_rough(heap, weight, counts->total, counts->tracer) |
			      heap_is_rough(heap, weight, counts->self, counts->self_tracer) << 1);
}

static void write_tree(struct tables *tables, const char *name, const struct graphs *graphs,
		       const struct tree *tree, const struct idle_node *idle, enum weight weight,
		       const struct budget *budget)
{
	bool is_difference = tree == &graphs->difference;
	AUTO_FREE struct width *widths = find_widths(tree, is_difference ? graphs->shares : NULL);
	AUTO_FREE number_array chosen =
		choose_nodes(tree, widths, budget->nodes / (weight ? BYTE_TREES : 1));
	AUTO_FREE uint32_t *places = memory_zeroed(tree->nodes.count, sizeof(*places));

	for (uint32_t i = 0; i < chosen.count; i++) {
		uint32_t index = chosen.items[i];
		const struct tree_node *node = &tree->nodes.items[index];
		struct counts before = is_difference ? graphs->shares[index] : (struct counts){ 0 };
		struct counts own = counts_without(&node->counts, &before);
		size_t row = is_difference ? node->function : graphs->profile->rows[node->function];

		places[index] = i;
		tables_add(tables, NUMBER("parent", places[node->parent]),
			   NUMBER("function", row < budget->functions ? row : budget->functions),
			   NUMBER("width", unless_usual(widths[index].both - widths[index].before,
							own.total)),
			   NUMBER("widthBefore", unless_usual(widths[index].before, before.total)),
			   NUMBER("total", own.total), NUMBER("self", own.self),
			   NUMBER("idle", idle ? idle[index].time : 0),
			   NUMBER("idleSelf", idle ? idle[index].self : 0),
			   NUMBER("inherited", is_difference ? 0 : node->inherited),
			   NUMBER("calls", own.calls),
			   NUMBER("resumes", is_difference ? 0 : node->resumes),
			   NUMBER("totalBefore", before.total), NUMBER("selfBefore", before.self),
			   NUMBER("callsBefore", before.calls),
			   weight ? rough_size_cell(graphs, weight, &own)
				  : profile_rough_cell(graphs->profile, &own,
						       is_difference ? graphs->before : NULL,
						       &before));
	}
	tables_end(tables, name);
}

static void write_edges(struct tables *tables, const struct graphs *graphs,
			const struct budget *budget)
{
	const struct edges *edges = &graphs->edges;
	const uint32_t *rows = graphs->profile->rows;

	for (size_t i = 0; i < edges->all.count && i < budget->nodes; i++) {
		const struct edge *edge = &edges->all.items[i];

		if (edge->caller != EDGES_NO_CALLER)
			tables_add(tables, NUMBER("caller", rows[edge->caller]),
				   NUMBER("callee", rows[edge->callee]),
				   NUMBER("total", edge->counts.total),
				   NUMBER("calls", edge->counts.calls),
				   profile_rough_cell(graphs->profile, &edge->counts.counts, NULL,
						      NULL));
	}
	tables_end(tables, "edges");
}

static void write_bytes(struct tables *tables, const struct graphs *graphs,
			const struct budget *budget)
{
	static const char *const names[WEIGHTS][2] = {
		[WEIGHT_ALLOCATED] = { "topDownAllocated", "bottomUpAllocated" },
		[WEIGHT_RETAINED] = { "topDownRetained", "bottomUpRetained" },
		[WEIGHT_AT_PEAK] = { "topDownAtPeak", "bottomUpAtPeak" },
	};

	for (enum weight weight = WEIGHT_ALLOCATED; weight < WEIGHTS; weight++) {
		write_tree(tables, names[weight][0], graphs, &graphs->bytes[weight], NULL, weight,
			   budget);
		write_tree(tables, names[weight][1], graphs, &graphs->bytes_bottom_up[weight], NULL,
			   weight, budget);
	}
}

void graphs_write(struct tables *tables, const struct graphs *graphs, const struct budget *budget)
{
	write_tree(tables, "topDown", graphs, &graphs->profile->tree, graphs->profile->idle.nodes,
		   WEIGHT_TIME, budget);
	write_tree(tables, "bottomUp", graphs, &graphs->bottom_up, graphs->bottom_up_idle,
		   WEIGHT_TIME, budget);
	write_edges(tables, graphs, budget);
	if (graphs->before)
		write_tree(tables, "difference", graphs, &graphs->difference, NULL, WEIGHT_TIME,
			   budget);
	if (graphs->profile->trace->heap)
		write_bytes(tables, graphs, budget);
}
