#include "utils/page/call_lines.h"

static int compare_lines(const void *left, const void *right)
{
	return ORDER(((const struct call_line *)right)->total,
		     ((const struct call_line *)left)->total);
}

/* Under recursion, a line's outermost call has the time. */
static void add_up(struct call_line *by_site, const struct tree *tree, const struct trace *trace)
{
	AUTO_FREE uint32_t *open = memory_zeroed(trace->sites.count, sizeof(*open));
	const struct tree_node *nodes = tree->nodes.items;
	uint32_t last = TREE_ROOT; /* the node before this one, whose path `open` counts */

	tree_for_each(at, depth, tree) {
		struct counts counts = nodes[at].counts;

		for (; last != nodes[at].parent; last = nodes[last].parent)
			open[nodes[last].site]--;
		if (open[nodes[at].site]++)
			counts.total = counts.tracer = 0;
		counts_merge(&by_site[nodes[at].site].counts, &counts);
		last = at;
	}
}

call_line_array call_lines_collect(struct trace *trace, const struct filter *filter)
{
	AUTO(tree_free) struct tree tree = { 0 };
	call_line_array lines = { 0 };

	if (!trace->sites.count)
		return lines;

	AUTO_FREE struct call_line *by_site = memory_zeroed(trace->sites.count, sizeof(*by_site));
	AUTO_FREE bool *is_shown = memory_zeroed(trace->functions.count, sizeof(*is_shown));

	tree_collect_by_site(&tree, trace, filter);
	for (size_t i = 1; i < tree.nodes.count; i++)
		is_shown[tree.nodes.items[i].function] = true;
	add_up(by_site, &tree, trace);
	for (size_t i = 1; i < trace->sites.count; i++) {
		const struct call_site *site = &trace->sites.items[i];

		by_site[i].function = site->caller;
		by_site[i].line = site->line;
		if ((by_site[i].calls || by_site[i].resumes) && is_shown[site->caller] &&
		    site->file == trace->functions.items[site->caller].file)
			*array_add(&lines) = by_site[i];
	}
	array_sort(&lines, compare_lines);
	return lines;
}

void call_lines_write(struct tables *tables, const call_line_array *lines,
		      const struct profile *profile, const struct budget *budget)
{
	for (size_t i = 0; i < lines->count && i < budget->nodes && budget->source_bytes; i++) {
		const struct call_line *line = &lines->items[i];

		tables_add(tables, NUMBER("function", profile->rows[line->function]),
			   NUMBER("line", line->line), NUMBER("calls", line->calls),
			   NUMBER("resumes", line->resumes), NUMBER("total", line->total),
			   profile_rough_cell(profile, &line->counts, NULL, NULL));
	}
	tables_end(tables, "callLines");
}
