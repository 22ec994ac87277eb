#include "utils/analysis/graph.h"

#include "utils/analysis/edges.h"
#include "utils/analysis/reshape.h"
#include "utils/trace/spellings.h"

static void collect(struct tree *tree, struct trace *trace, const struct filter *filter,
		    const struct graph_options *options)
{
	(options->is_by_site ? tree_collect_by_site : tree_collect)(tree, trace, filter);
}

static void collect_all_levels(struct tree *tree, struct trace *trace, struct filter filter,
			       const struct graph_options *options)
{
	filter.depth = 0;
	collect(tree, trace, &filter, options);
	if (options->fold_interpreter)
		reshape_fold_interpreter(tree, trace);
}

static void finish(struct tree *tree, const struct trace *trace, bool fold, uint32_t levels)
{
	if (fold)
		reshape_fold_recursion(tree, trace);
	if (levels)
		reshape_cut(tree, levels);
}

void graph_collect(struct tree *tree, struct trace *trace, const struct filter *filter,
		   const struct graph_options *options)
{
	if (!options->fold_interpreter && !options->fold_recursion) {
		collect(tree, trace, filter, options);
	} else {
		collect_all_levels(tree, trace, *filter, options);
		finish(tree, trace, options->fold_recursion, (uint32_t)filter->depth);
	}
	tree_sort(tree);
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

	*focus = (struct graph_focus){
		.trace = trace,
		.fold_recursion = options->fold_recursion,
		.levels = (uint32_t)filter->depth,
	};
	collect_all_levels(&focus->tree, trace, *filter, options);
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
	tree_sort(to);
}

void graph_callees(struct tree *to, const struct graph_focus *focus, uint32_t function)
{
	reshape_callees(to, &focus->tree, function);
	finish(to, focus->trace, focus->fold_recursion, focus->levels);
	tree_sort(to);
}
