#include "utils/view/graph.h"

#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>

#include "utils/analysis/labels.h"
#include "utils/view/terminal.h"

/* Deeper nodes show their depth as a number, or the output would grow with its square. */
#define MAX_INDENT 256u

/* By whether it is the node's own or an ancestor's, and whether that has a later sibling. */
static const char *const lines[2][2][2] = {
	{ { "  ", "| " }, { "`-", "|-" } },
	{ { "  ", "│ " }, { "└ ", "├ " } },
};

struct printer {
	struct table table;
	const struct trace *trace;
	char **labels; /* only for text */
	bool is_utf8;
	struct times times; /* of the whole trace */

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

static struct printer begin(struct output *out, const struct trace *trace, const struct tree *whole,
			    struct graph_style style)
{
	const struct tree_node *root = &whole->nodes.items[TREE_ROOT];
	struct printer printer = { table_new(out, style.format), trace, .is_utf8 = locale_is_utf8(),
				   .times = times_of(trace, style.is_net, root->total,
						     root->tracer) };

	if (style.format == VIEW_JSON) {
		format_json_opening(&printer.table.json, trace);
		json_number(&printer.table.json, "total_ns", root->total);
		times_json(&printer.table.json, &printer.times);
	} else {
		printer.labels = labels_new(trace, style.source ? LABEL_LOCATED : LABEL_SHORT);
		format_times_notes(&printer.table, &printer.times);
	}
	return printer;
}

static void end(struct printer *printer)
{
	format_times_legend(&printer->table, &printer->times);
	if (printer->labels)
		labels_free(printer->labels);
	else
		json_finish(&printer->table.json);
}

static void print_name(struct printer *printer, const struct tree_node *node, uint32_t depth)
{
	struct output *out = printer->table.out;
	uint32_t indent = depth < MAX_INDENT ? depth : MAX_INDENT;
	const char *colour =
		terminal_kind_colour(out, printer->trace->functions.items[node->function].kind);

	printer->goes_on[indent] = node->next_sibling != TREE_ROOT;
	output_string(out, terminal_colour(out, COLOUR_DIM));
	for (uint32_t i = 1; i <= indent; i++)
		output_string(out, lines[printer->is_utf8][i == indent][printer->goes_on[i]]);
	if (depth > MAX_INDENT)
		output_format(out, "[%u] ", depth);
	if (node->folded)
		output_format(out, "(back to %s, %" PRIu64 " time%s)%s",
			      printer->labels[node->function], node->folded,
			      node->folded == 1 ? "" : "s", terminal_colour(out, COLOUR_RESET));
	else
		output_format(out, "%s%s%s%s", terminal_colour(out, COLOUR_RESET), colour,
			      printer->labels[node->function], *colour ? COLOUR_RESET : "");
}

static void add_figures(struct printer *printer, const struct tree_node *node)
{
	struct table *table = &printer->table;
	const struct times *times = &printer->times;
	double share = times->total ? 100.0 * (double)node->total / (double)times->total : 0;
	const char *blank = node->folded ? "" : NULL;

	table_add(table, "calls", NULL, COLUMN_COUNT, node->calls);
	table_add(table, "resumes", NULL, COLUMN_COUNT, node->resumes);
	table_add(table, "total_ns", "Total", COLUMN_TIME, node->total, .shown = blank,
		  .is_rough = times_is_rough(times, node->total, node->tracer));
	table_add(table, NULL, "Total%", COLUMN_PERCENT, .percent = share, .shown = blank);
	if (printer->is_upside_down)
		table_add(table, NULL, "", COLUMN_TIME, .shown = "");
	else
		table_add(table, "self_ns", "Self", COLUMN_TIME, node->self, .shown = blank,
			  .is_rough = times_is_rough(times, node->self, node->self_tracer));
	table_add(table, NULL, "Calls", COLUMN_COUNT, node->calls, .shown = blank);
	if (printer->has_resumes)
		table_add(table, NULL, "Resumes", COLUMN_COUNT, node->resumes, .shown = blank);
	if (node->folded)
		table_add(table, "folded", NULL, COLUMN_COUNT, node->folded);
	table_add(table, "net_total_ns", NULL, COLUMN_TIME,
		  times_net(times, node->total, node->tracer));
	if (!printer->is_upside_down)
		table_add(table, "net_self_ns", NULL, COLUMN_TIME,
			  times_net(times, node->self, node->self_tracer));
}

/* In JSON it is a flat list, since many readers give up on deep nesting. */
static void print_tree(struct printer *printer, const struct tree *tree, const char *key,
		       const char *title)
{
	struct table *table = &printer->table;
	AUTO_FREE uint32_t *positions = memory_zeroed(tree->nodes.count, sizeof(*positions));
	uint32_t depth = 0, count = 0, at = tree_next(tree, TREE_ROOT, TREE_ROOT, &depth);

	printer->has_resumes = false;
	array_for_each(node, &tree->nodes)
		printer->has_resumes |= node->resumes > 0;
	while (table_next_row(table, key, at != TREE_ROOT && !table->out->error)) {
		const struct tree_node *node = &tree->nodes.items[at];

		if (table_json(table)) {
			positions[at] = count++;
			json_number(&table->json, "depth", depth - 1);
			json_number_if(&table->json, "parent", node->parent != TREE_ROOT,
				       positions[node->parent]);
			format_json_function(&table->json, printer->trace, node->function);
		}
		add_figures(printer, node);
		if (table_open_cell(table, title))
			print_name(printer, node, depth - 1);
		if (!table->is_heading)
			at = tree_next(tree, at, TREE_ROOT, &depth);
	}
}

void graph_print(struct output *out, const struct trace *trace, const struct tree *tree,
		 struct graph_style style)
{
	struct printer printer = begin(out, trace, tree, style);

	print_tree(&printer, tree, JSON_LINE "nodes", "Function");
	end(&printer);
}

void graph_print_focus(struct output *out, const struct graph_focus *focus,
		       struct graph_style style)
{
	struct printer printer = begin(out, focus->trace, &focus->tree, style);
	struct json *json = table_json(&printer.table);
	struct tree tree;

	if (json)
		json_open(json, "functions", '[');
	array_for_each(function, &focus->functions) {
		if (json) {
			json_open(json, JSON_LINE, '{');
			format_json_function(json, focus->trace, *function);
		}
		output_string(out, json || function == focus->functions.items ? "" : "\n");
		graph_callers(&tree, focus, *function);
		printer.is_upside_down = true;
		print_tree(&printer, &tree, JSON_LINE "callers", "Callers");
		tree_free(&tree);
		output_string(out, json ? "" : "\n");
		graph_callees(&tree, focus, *function);
		printer.is_upside_down = false;
		print_tree(&printer, &tree, JSON_LINE "callees", "Callees");
		tree_free(&tree);
		if (json)
			json_close(json);
	}
	end(&printer);
}
