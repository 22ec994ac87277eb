/* The call graph for Graphviz. More self time darkens a box, and more time thickens an edge. */
#include <inttypes.h>
#include <math.h>

#include "utils/analysis/edges.h"
#include "utils/base/file.h"
#include "utils/base/units.h"
#include "utils/export/export.h"

/* Graphviz refuses a string of 16 kB, and a box that is too wide. */
#define MAX_LINE 80u
#define MAX_TOOLTIP 1000u

/* In a label, Graphviz reads both backslashes and entities. It copies non-characters into SVG. */
static const char *const escapes[] = {
	"\\",	  "\\\\",      "\"",	 "\\\"",      "&",  "&amp;",
	"\ufffe", "\\\\ufffe", "\uffff", "\\\\uffff", NULL,
};

static void put_text(struct output *out, const char *text, size_t most)
{
	AUTO_FREE char *safe = text_escape(text, TEXT_TERMINAL);
	bool is_cut = strlen(safe) > most;

	while (is_cut && (safe[most] & 0xc0) == 0x80)
		most--;
	if (is_cut)
		safe[most] = '\0';
	export_replacing(out, safe, escapes);
	output_string(out, is_cut ? "..." : "");
}

static void put_place(struct output *out, const char *file, uint32_t line, size_t most)
{
	if (!*file)
		return;
	output_string(out, "\\n");
	put_text(out, file, most);
	if (line)
		output_format(out, ":%u", line);
}

static void put_node(struct export_job *job, uint32_t index, const struct edge_counts *counts,
		     double whole)
{
	struct output *out = job->out;
	const struct function *function = &job->trace->functions.items[index];

	output_format(out, "  f%u [label=\"", index);
	put_text(out, function_shown(function), MAX_LINE);
	put_place(out, path_base(function->file), function->line, MAX_LINE);
	output_format(out, "\\n%s (%.1f%%), self %s\\n",
		      export_time(job, counts->total, counts->tracer).text,
		      100 * (double)counts->total / whole,
		      export_time(job, counts->self, counts->self_tracer).text);
	export_put_calls(out, function, &counts->counts);
	output_string(out, "\", tooltip=\"");
	put_text(out, function_shown(function), MAX_TOOLTIP);
	put_place(out, function->file, function->line, MAX_TOOLTIP);
	output_format(out,
		      "\", fillcolor=\"#%06x\", calls=%" PRIu64 ", total_ns=%" PRIu64
		      ", self_ns=%" PRIu64 "];\n",
		      export_colour(function->kind, sqrt((double)counts->self / whole)),
		      counts->calls, counts->total, counts->self);
}

static void put_edge(struct export_job *job, const struct edge *edge, double whole)
{
	struct output *out = job->out;
	const struct edge_counts *counts = &edge->counts;

	output_format(out, "  f%u -> f%u [label=\" ", edge->caller, edge->callee);
	export_put_calls(out, &job->trace->functions.items[edge->callee], &counts->counts);
	if (counts->total)
		output_format(out, "\\n %s", export_time(job, counts->total, counts->tracer).text);
	output_format(out, "\", penwidth=%.1f, calls=%" PRIu64 ", total_ns=%" PRIu64 "];\n",
		      1 + 4 * (double)counts->total / whole, counts->calls, counts->total);
}

static void put_caption(const struct export_job *job)
{
	if (!job->notes.count)
		return;
	output_string(job->out, "  graph [fontname=Helvetica, fontsize=11, labelloc=t, label=\"");
	for (size_t line = 0; export_caption(job, line); line++)
		output_format(job->out, "%s\\l", export_caption(job, line));
	output_string(job->out, "\"];\n");
}

static void write_dot(struct export_job *job, struct tree *tree)
{
	double whole = fmax(1, (double)tree_self_time(tree));
	AUTO(edges_free) struct edges edges = { 0 };

	edges_collect(&edges, tree, job->trace, EDGES_BY_CALLER);
	output_string(
		job->out,
		"digraph xtrace {\n"
		"  node [shape=box, style=\"filled,rounded\", color=gray40, fontname=Helvetica, "
		"fontsize=11];\n"
		"  edge [color=gray40, fontname=Helvetica, fontsize=9];\n");
	for (uint32_t i = 0; i < job->trace->functions.count; i++)
		if (edges.functions[i].is_seen)
			put_node(job, i, &edges.functions[i], whole);
	array_for_each(edge, &edges.all) {
		if (edge->caller != EDGES_NO_CALLER)
			put_edge(job, edge, whole);
		export_count(job, edge->counts.time);
	}
	put_caption(job);
	output_string(job->out, "}\n");
}

const struct export_format dot_format = {
	.shape = EXPORT_GRAPH,
	.file_names = "*.dot|*.gv",
	.write_tree = write_dot,
	.viewer = "Graphviz",
	.most_items = 1000,
};
