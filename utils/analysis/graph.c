#include "utils/analysis/graph.h"

#include "utils/analysis/edges.h"
#include "utils/analysis/heap_tree.h"
#include "utils/analysis/reshape.h"
#include "utils/trace/spellings.h"

static void collect(struct tree *tree, struct trace *trace, const struct filter *filter,
		    const struct graph_options *options)
{
	if (options->weight == WEIGHT_TIME) {
		(options->is_by_site ? tree_collect_by_site : tree_collect)(tree, trace, filter);
		return;
	}

	AUTO(heap_tree_free) struct heap_tree bytes = { 0 };

	heap_tree_collect(&bytes, trace, filter, options->is_by_site);
	heap_tree_weigh(tree, &bytes, options->weight);
}

static bool folds(const struct graph_options *options)
{
	return options->fold_interpreter || options->fold_recursion;
}

static struct filter without_depth(struct filter filter)
{
	filter.depth = 0;
	return filter;
}

static void finish(struct tree *tree, const struct trace *trace, bool fold, uint32_t levels)
{
	if (fold)
		reshape_fold_recursion(tree, trace);
	if (levels)
		reshape_cut(tree, levels);
}

static void shape(struct tree *tree, const struct trace *trace, const struct filter *filter,
		  const struct graph_options *options, enum weight weight)
{
	if (options->fold_interpreter)
		reshape_fold_interpreter(tree, trace);
	if (folds(options))
		finish(tree, trace, options->fold_recursion, (uint32_t)filter->depth);
	if (weight != WEIGHT_TIME)
		heap_tree_drop_empty(tree, false);
	tree_sort(tree);
}

void graph_collect(struct tree *tree, struct trace *trace, const struct filter *filter,
		   const struct graph_options *options)
{
	struct filter of_walk = folds(options) ? without_depth(*filter) : *filter;

	collect(tree, trace, &of_walk, options);
	shape(tree, trace, filter, options, options->weight);
}

void graph_collect_bytes(struct tree trees[WEIGHTS], struct trace *trace,
			 const struct filter *filter, const struct graph_options *options)
{
	struct filter of_walk = folds(options) ? without_depth(*filter) : *filter;
	AUTO(heap_tree_free) struct heap_tree bytes = { 0 };

	heap_tree_collect(&bytes, trace, &of_walk, options->is_by_site);
	for (enum weight weight = WEIGHT_ALLOCATED; weight < WEIGHTS; weight++) {
		heap_tree_weigh(&trees[weight], &bytes, weight);
		shape(&trees[weight], trace, filter, options, weight);
	}
}

static void find_functions(struct graph_focus *focus, const struct edge_counts *counts,
			   const char *wanted, bool is_regex)
{
	const struct function *functions = focus->trace->functions.items;
	size_t count = focus->trace->functions.count;
	struct pattern pattern;
	char problem[128];

	for (uint32_t i = 0; i < count; i++)
		if (counts[i].is_seen && spellings_include(&functions[i], wanted))
			*array_add(&focus->functions) = i;
	if (focus->functions.count ||
	    !pattern_compile(&pattern, wanted, is_regex, 1, problem, sizeof(problem)))
		return;
	for (uint32_t i = 0; i < count; i++)
		if (counts[i].is_seen && spellings_mark(&pattern, 1, &functions[i]))
			*array_add(&focus->functions) = i;
	pattern_free(&pattern);
}

void graph_focus(struct graph_focus *focus, struct trace *trace, const struct filter *filter,
		 const struct graph_options *options, const char *wanted)
{
	AUTO(edges_free) struct edges edges = { 0 };
	struct filter of_walk = without_depth(*filter);

	*focus = (struct graph_focus){
		.trace = trace,
		.fold_recursion = options->fold_recursion,
		.levels = (uint32_t)filter->depth,
		.is_in_bytes = options->weight != WEIGHT_TIME,
	};
	collect(&focus->tree, trace, &of_walk, options);
	if (options->fold_interpreter)
		reshape_fold_interpreter(&focus->tree, trace);
	edges_collect(&edges, &focus->tree, trace, EDGES_BY_CALLEE);
	find_functions(focus, edges.functions, wanted, filter->regex);
	array_sort_with(&focus->functions, compare_indexed, INDEXED_BY(edges.functions, total));
}

void graph_focus_free(struct graph_focus *focus)
{
	tree_free(&focus->tree);
	free(focus->functions.items);
}

void graph_callers(struct tree *to, const struct graph_focus *focus, uint32_t function)
{
	if (focus->fold_recursion)
		reshape_folded_callers(to, &focus->tree, focus->trace, function, focus->levels);
	else
		reshape_callers(to, &focus->tree, function, focus->levels);
	if (focus->is_in_bytes)
		heap_tree_drop_empty(to, true);
	tree_sort(to);
}

void graph_callees(struct tree *to, const struct graph_focus *focus, uint32_t function)
{
	reshape_callees(to, &focus->tree, function);
	finish(to, focus->trace, focus->fold_recursion, focus->levels);
	if (focus->is_in_bytes)
		heap_tree_drop_empty(to, true);
	tree_sort(to);
}
