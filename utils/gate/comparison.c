#include "utils/gate/comparison.h"

void comparison_init(struct comparison *comparison)
{
	*comparison = (struct comparison){ 0 };
	for (enum side side = BEFORE; side < SIDES; side++)
		comparison->sides[side] =
			(struct compared_side){ .options = "", .externals = "", .python = "" };
	tree_init(&comparison->paths);
	array_add(&comparison->path_amounts);

	/* No name has this key, as it holds a NUL. */
	intern_add(&comparison->names, "", 1);
	*array_add(&comparison->functions) = (struct compared_function){
		.name = "",
		.is_seen = { true, true },
		.main_edge = NO_EDGE,
	};
}

void comparison_free(struct comparison *comparison)
{
	array_for_each(function, &comparison->functions) {
		free(function->times[BEFORE].items);
		free(function->times[AFTER].items);
	}
	array_for_each(test, &comparison->tests) {
		free(test->sides[BEFORE].calls.items);
		free(test->sides[AFTER].calls.items);
	}
	map_free(&comparison->tests);
	map_free(&comparison->libraries);
	free(comparison->functions.items);
	free(comparison->edges.items);
	free(comparison->path_amounts.items);
	free(comparison->gaps.items);
	free(comparison->folded.items);
	free(comparison->counted_nodes.items);
	free(comparison->lines.items);
	tree_free(&comparison->paths);
	intern_free(&comparison->names);
	intern_free(&comparison->edge_keys);
	intern_free(&comparison->strings);
}

uint32_t comparison_function(struct comparison *comparison, const char *name)
{
	uint32_t index = intern_add(&comparison->names, name, strlen(name));

	if (index == comparison->functions.count)
		*array_add(&comparison->functions) = (struct compared_function){
			.name = comparison->names.keys.items[index].bytes,
			.main_edge = NO_EDGE,
		};
	return index;
}

uint32_t comparison_edge_of(struct comparison *comparison, uint32_t caller, uint32_t callee,
			    enum edge_kind kind)
{
	const uint32_t key[] = { caller, callee, kind };
	uint32_t index = intern_add(&comparison->edge_keys, key, sizeof(key));

	if (index == comparison->edges.count)
		*array_add(&comparison->edges) = (struct compared_edge){
			.caller = caller,
			.callee = callee,
			.kind = kind,
			.is_rough = kind == EDGE_INSIDE,
		};
	return index;
}

uint32_t comparison_edge(struct comparison *comparison, uint32_t caller, uint32_t callee)
{
	return comparison_edge_of(comparison, caller, callee, EDGE_DIRECT);
}

uint32_t comparison_find_edge(const struct comparison *comparison, uint32_t caller, uint32_t callee,
			      enum edge_kind kind)
{
	const uint32_t key[] = { caller, callee, kind };
	uint32_t index = intern_find(&comparison->edge_keys, key, sizeof(key));

	return index == INTERN_ABSENT ? NO_EDGE : index;
}

int comparison_order_edges(const struct comparison *comparison, uint32_t left, uint32_t right)
{
	const struct compared_function *functions = comparison->functions.items;
	const struct compared_edge *a = &comparison->edges.items[left];
	const struct compared_edge *b = &comparison->edges.items[right];
	int order = strcmp(functions[a->callee].name, functions[b->callee].name);

	order = order ? order : strcmp(functions[a->caller].name, functions[b->caller].name);
	return order ? order : ORDER(a->kind, b->kind);
}

uint32_t comparison_test(struct comparison *comparison, const char *name)
{
	uint32_t index = intern_add(&comparison->tests.keys, name, strlen(name));

	map_item(&comparison->tests, index)->name = comparison->tests.keys.keys.items[index].bytes;
	return index;
}

uint32_t comparison_path(struct comparison *comparison, uint32_t parent, uint32_t edge)
{
	/* Direct recursion stays at its second level. */
	if (parent != TREE_ROOT && comparison->path_amounts.items[parent].edge == edge)
		return parent;

	uint32_t node =
		tree_child(&comparison->paths, parent, comparison->edges.items[edge].callee);

	if (node == comparison->path_amounts.count)
		array_add(&comparison->path_amounts)->edge = edge;
	return node;
}

bool comparison_has_timed(const struct comparison *comparison, enum side side)
{
	array_for_each(function, &comparison->functions)
		if (function->times[side].count)
			return true;
	return false;
}

/*
 * Whether a part of the whole moved further its way than the best part so far. Against a baseline,
 * which has no paths, that is the part with the most calls.
 */
static bool explains_better(const struct counts *whole, const struct counts *part,
			    const struct counts *best, bool by_time)
{
	bool of_time = by_time || !amount_change(whole, false);
	int order = ORDER(amount_change(part, of_time), amount_change(best, of_time));

	return amount_change(whole, of_time) < 0 ? order < 0 : order > 0;
}

static void choose_paths(struct comparison *comparison, bool by_time)
{
	const struct compared_path *paths = comparison->path_amounts.items;
	bool has_both = comparison->sides[BEFORE].runs && comparison->sides[AFTER].runs;

	for (uint32_t node = 1; node < comparison->path_amounts.count; node++) {
		struct compared_edge *edge = &comparison->edges.items[paths[node].edge];
		const struct counts *part = paths[node].amounts, *best = paths[edge->path].amounts;

		if (edge->path == TREE_ROOT ||
		    (has_both ? explains_better(edge->amounts, part, best, by_time)
			      : change_size(amount_change(part, false)) >
					change_size(amount_change(best, false))))
			edge->path = node;
	}
}

void comparison_finish(struct comparison *comparison, bool by_time)
{
	struct compared_function *functions = comparison->functions.items;
	struct compared_edge *edges = comparison->edges.items;

	array_for_each(edge, &comparison->edges)
		for (enum side side = BEFORE; side < SIDES && edge_is_plain(edge); side++)
			functions[edge->callee].amounts[side].calls += edge->amounts[side].calls;
	array_for_each(edge, &comparison->edges) {
		struct compared_function *callee = &functions[edge->callee];

		if (!edge_is_plain(edge))
			continue;

		/* Recursion does not tell how a function was reached. */
		if (callee->main_edge == NO_EDGE ||
		    edges[callee->main_edge].caller == edge->callee ||
		    (edge->caller != edge->callee &&
		     explains_better(callee->amounts, edge->amounts,
				     edges[callee->main_edge].amounts, by_time)))
			callee->main_edge = (uint32_t)(edge - edges);
	}
	choose_paths(comparison, by_time);
	array_for_each(edge, &comparison->edges) {
		uint32_t direct = edge->kind == EDGE_INSIDE
					  ? comparison_find_edge(comparison, edge->caller,
								 edge->callee, EDGE_DIRECT)
					  : NO_EDGE;

		if (direct != NO_EDGE)
			edge->path = edges[direct].path;
	}
}

bool call_path_prepend(struct call_path *path, uint32_t function)
{
	path->is_cut = path->count == CALL_PATH_MAX;
	if (path->is_cut)
		return false;
	memmove(path->functions + 1, path->functions, path->count++ * sizeof(function));
	path->functions[0] = function;
	return true;
}

static bool contains(const struct call_path *path, uint32_t function)
{
	for (uint32_t i = 0; i < path->count; i++)
		if (path->functions[i] == function)
			return true;
	return false;
}

struct call_path comparison_explain(const struct comparison *comparison, uint32_t edge)
{
	const struct compared_edge *edges = comparison->edges.items;
	const struct tree_node *nodes = comparison->paths.nodes.items;
	struct call_path path = { 0 };
	uint32_t node = edges[edge].path;

	/* With --all-code, a deep edge's node lies beneath that of the same call's direct edge. */
	if (edges[edge].kind == EDGE_DEEP &&
	    nodes[nodes[node].parent].function == edges[edge].callee)
		node = nodes[node].parent;
	while (node != TREE_ROOT && call_path_prepend(&path, nodes[node].function))
		node = nodes[node].parent;
	if (path.count)
		return path;

	call_path_prepend(&path, edges[edge].callee);
	for (uint32_t caller = edges[edge].caller;
	     caller != NO_FUNCTION && call_path_prepend(&path, caller);) {
		edge = comparison->functions.items[caller].main_edge;
		caller = edge == NO_EDGE ? NO_FUNCTION : edges[edge].caller;
		path.is_cut = contains(&path, caller);
		if (path.is_cut)
			break;
	}
	return path;
}
