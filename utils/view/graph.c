#include "utils/view/graph.h"

#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>

#include "utils/analysis/labels.h"
#include "utils/base/units.h"
#include "utils/view/terminal.h"

/* Deeper nodes show their depth as a number, or the output would grow with its square. */
#define MAX_INDENT 256u

/* By whether it is the node's own or an ancestor's, and whether that has a later sibling. */
static const char *const lines[2][2][2] = {
	{ { "  ", "| " }, { "`-", "|-" } },
	{ { "  ", "│ " }, { "└ ", "├ " } },
};

struct printer {
	struct output *out;
	const struct trace *trace;
	char **labels;
	bool is_utf8;
	uint64_t total; /* the trace's */

	/* Of the tree that is being printed */
	bool is_upside_down;
	bool has_resumes;
	bool goes_on[MAX_INDENT + 1]; /* by depth */
};

static bool locale_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	bool is_utf8 = locale && strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;

	if (locale)
		freelocale(locale);
	return is_utf8;
}

static struct printer printer_for(struct output *out, const struct trace *trace,
				  const struct tree *whole, struct graph_style style)
{
	return (struct printer){
		.out = out,
		.trace = trace,
		.labels = labels_new(trace, style.source ? LABEL_LOCATED : LABEL_SHORT),
		.is_utf8 = locale_is_utf8(),
		.total = whole->nodes.items[TREE_ROOT].total,
	};
}

static void print_figures(const struct printer *printer, const struct tree_node *node)
{
	struct output *out = printer->out;
	double share = printer->total ? 100.0 * (double)node->total / (double)printer->total : 0;

	if (node->folded) {
		output_format(out, "%*s", printer->has_resumes ? 54 : 43, "");
		return;
	}
	units_format_time(output_claim(out, UNITS_TIME_WIDTH), node->total);
	output_format(out, " %5.1f%% ", share);
	if (printer->is_upside_down)
		memset(output_claim(out, UNITS_TIME_WIDTH), ' ', UNITS_TIME_WIDTH);
	else
		units_format_time(output_claim(out, UNITS_TIME_WIDTH), node->self);
	output_format(out, " %10" PRIu64 " ", node->calls);
	if (printer->has_resumes)
		output_format(out, "%10" PRIu64 " ", node->resumes);
	output_string(out, " ");
}

static void print_line(struct printer *printer, const struct tree_node *node, uint32_t depth)
{
	struct output *out = printer->out;
	uint32_t indent = depth < MAX_INDENT ? depth : MAX_INDENT;
	const char *colour =
		terminal_kind_colour(out, printer->trace->functions.items[node->function].kind);

	print_figures(printer, node);
	printer->goes_on[indent] = node->next_sibling != TREE_ROOT;
	output_string(out, terminal_colour(out, COLOUR_DIM));
	for (uint32_t i = 1; i <= indent; i++)
		output_string(out, lines[printer->is_utf8][i == indent][printer->goes_on[i]]);
	if (depth > MAX_INDENT)
		output_format(out, "[%u] ", depth);
	if (node->folded)
		output_format(out, "(back to %s, %" PRIu64 " time%s)%s\n",
			      printer->labels[node->function], node->folded,
			      node->folded == 1 ? "" : "s", terminal_colour(out, COLOUR_RESET));
	else
		output_format(out, "%s%s%s%s\n", terminal_colour(out, COLOUR_RESET), colour,
			      printer->labels[node->function], *colour ? COLOUR_RESET : "");
}

static void print_text(struct printer *printer, const struct tree *tree, const char *title)
{
	struct output *out = printer->out;
	uint32_t depth = 0;

	printer->has_resumes = false;
	array_for_each(node, &tree->nodes)
		printer->has_resumes |= node->resumes > 0;
	output_format(out, "%s%11s %6s %11s %10s %s %s%s\n", terminal_colour(out, COLOUR_BOLD),
		      "TOTAL", "TOTAL%", printer->is_upside_down ? "" : "SELF", "CALLS",
		      printer->has_resumes ? "   RESUMES " : "", title,
		      terminal_colour(out, COLOUR_RESET));
	for (uint32_t at = TREE_ROOT;
	     !out->error && (at = tree_next(tree, at, TREE_ROOT, &depth)) != TREE_ROOT;)
		print_line(printer, &tree->nodes.items[at], depth - 1);
}

static void print_json_function(struct output *out, const struct trace *trace, uint32_t index)
{
	const struct function *function = &trace->functions.items[index];

	output_format(out, "\"id\": %u", index);
	format_json_string(out, ", ", "name", function->name);
	format_json_string(out, ", ", "kind", function_kind_name(function->kind));
	format_json_string(out, ", ", "file", function->file);
	output_format(out, ", \"line\": %u", function->line);
}

/* A flat list, since many JSON readers give up on deep nesting. */
static void print_json_nodes(struct output *out, const struct trace *trace, const struct tree *tree,
			     const char *key, bool has_self)
{
	uint32_t *positions = memory_zeroed(tree->nodes.count, sizeof(*positions));
	uint32_t depth = 0, count = 0;

	output_format(out, ",\n \"%s\": [", key);
	for (uint32_t at = TREE_ROOT;
	     !out->error && (at = tree_next(tree, at, TREE_ROOT, &depth)) != TREE_ROOT;) {
		const struct tree_node *node = &tree->nodes.items[at];

		output_format(out, "%s\n  {\"depth\": %u, \"parent\": ", count ? "," : "",
			      depth - 1);
		positions[at] = count++;
		if (node->parent == TREE_ROOT)
			output_string(out, "null, ");
		else
			output_format(out, "%u, ", positions[node->parent]);
		print_json_function(out, trace, node->function);
		output_format(out,
			      ", \"calls\": %" PRIu64 ", \"resumes\": %" PRIu64
			      ", \"total_ns\": %" PRIu64,
			      node->calls, node->resumes, node->total);
		if (has_self)
			output_format(out, ", \"self_ns\": %" PRIu64, node->self);
		if (node->folded)
			output_format(out, ", \"folded\": %" PRIu64, node->folded);
		output_string(out, "}");
	}
	output_string(out, "]");
	free(positions);
}

static void print_json_opening(struct output *out, const struct trace *trace,
			       const struct tree *whole)
{
	format_json_opening(out, trace);
	output_format(out, ", \"total_ns\": %" PRIu64, whole->nodes.items[TREE_ROOT].total);
}

void graph_print(struct output *out, const struct trace *trace, const struct tree *tree,
		 struct graph_style style)
{
	if (style.format == VIEW_JSON) {
		print_json_opening(out, trace, tree);
		print_json_nodes(out, trace, tree, "nodes", true);
		output_string(out, "}\n");
		return;
	}

	struct printer printer = printer_for(out, trace, tree, style);

	print_text(&printer, tree, "FUNCTION");
	labels_free(printer.labels);
}

static void print_focus_json(struct output *out, const struct graph_focus *focus)
{
	struct tree tree;

	print_json_opening(out, focus->trace, &focus->tree);
	output_string(out, ", \"functions\": [");
	array_for_each(function, &focus->functions) {
		output_string(out, function == focus->functions.items ? "\n {" : ",\n {");
		print_json_function(out, focus->trace, *function);
		graph_callers(&tree, focus, *function);
		print_json_nodes(out, focus->trace, &tree, "callers", false);
		tree_free(&tree);
		graph_callees(&tree, focus, *function);
		print_json_nodes(out, focus->trace, &tree, "callees", true);
		tree_free(&tree);
		output_string(out, "}");
	}
	output_string(out, "]}\n");
}

void graph_print_focus(struct output *out, const struct graph_focus *focus,
		       struct graph_style style)
{
	if (style.format == VIEW_JSON) {
		print_focus_json(out, focus);
		return;
	}

	struct printer printer = printer_for(out, focus->trace, &focus->tree, style);
	struct tree tree;

	array_for_each(function, &focus->functions) {
		output_string(out, function == focus->functions.items ? "" : "\n");
		graph_callers(&tree, focus, *function);
		printer.is_upside_down = true;
		print_text(&printer, &tree, "CALLERS");
		tree_free(&tree);
		output_string(out, "\n");
		graph_callees(&tree, focus, *function);
		printer.is_upside_down = false;
		print_text(&printer, &tree, "CALLEES");
		tree_free(&tree);
	}
	labels_free(printer.labels);
}
