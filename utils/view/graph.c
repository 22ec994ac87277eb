#include "utils/view/graph.h"

#include <inttypes.h>
#include <sys/param.h>

#include "utils/analysis/heap_notes.h"
#include "utils/analysis/labels.h"
#include "utils/analysis/prune.h"
#include "utils/analysis/site_labels.h"
#include "utils/view/sizes.h"
#include "utils/view/terminal.h"

/* Deeper nodes show their depth as a number, or the output would grow with its square. */
#define MAX_INDENT 256u
#define LEVEL_COLUMNS ((size_t)2)

/* For GRAPH_ANY_SHARE. */
#define READABLE_LINES 120

struct printer {
	struct table table;
	const struct trace *trace;
	char **labels;	    /* only for text */
	struct times times; /* of the whole trace */
	struct site_labels sites;
	double min_share;
	enum weight weight;
	bool is_focused; /* on a function, which is all that each tree has outermost */
	bool has_marked; /* a total, for its inherited time */
	bool has_joined;

	/* Of the tree that is being printed */
	bool is_upside_down;
	bool counts_samples; /* it has the callers of a sampled function */
	bool has_resumes;
	bool has_inherited;    /* only on a terminal */
	bool joins_chains;     /* an only child is not indented */
	struct pruned *pruned; /* by node, or NULL */
	uint64_t pruned_paths;
	uint32_t *indents;	      /* by node */
	bool goes_on[MAX_INDENT + 1]; /* by depth */
};

static void write_total(struct printer *printer)
{
	struct json *json = &printer->table.json;

	if (printer->weight == WEIGHT_TIME) {
		json_number(json, "total_ns", printer->times.total);
		times_json(json, &printer->times);
	} else {
		json_word(json, "weight", weight_names[printer->weight]);
		json_number(json, "total_bytes", printer->times.total);
		heap_json(json, printer->trace);
	}
}

static struct printer begin(struct output *out, const struct trace *trace, const struct tree *whole,
			    struct graph_style style)
{
	const struct tree_node *root = &whole->nodes.items[TREE_ROOT];
	struct printer printer = { table_new(out, style.format), trace,
				   .min_share = style.min_share, .weight = style.weight,
				   .times = times_of(trace, style.is_net, root->total,
						     root->tracer) };

	if (style.format == VIEW_JSON) {
		format_json_opening(&printer.table.json, trace);
		write_total(&printer);
		if (style.min_share > 0)
			json_format(&printer.table.json, "min_share_percent", "%g",
				    style.min_share);
	} else {
		printer.labels = labels_new(trace, style.source ? LABEL_LOCATED : LABEL_SHORT);
		if (style.weight == WEIGHT_TIME)
			format_times_notes(&printer.table, &printer.times);
		else
			sizes_add_notes(&printer.table, trace, style.weight);
	}
	return printer;
}

static void end(struct printer *printer)
{
	format_times_legend(&printer->table, &printer->times);
	if (printer->has_marked)
		format_note(&printer->table, TIMES_INHERITED_NOTE);
	if (printer->has_joined)
		format_note(&printer->table,
			    "A line without a branch is the only one under the line above it");
	site_labels_free(&printer->sites);
	if (printer->labels)
		labels_free(printer->labels);
	else
		json_finish(&printer->table.json);
}

static void print_name(struct printer *printer, const struct tree *tree, uint32_t index)
{
	struct output *out = printer->table.out;
	const struct tree_node *node = &tree->nodes.items[index];
	uint32_t depth = printer->indents[index];
	bool is_joined = node->parent != TREE_ROOT && depth == printer->indents[node->parent];
	uint32_t indent = depth < MAX_INDENT ? depth : MAX_INDENT;
	const char *colour =
		terminal_kind_colour(out, printer->trace->functions.items[node->function].kind);

	if (!is_joined)
		printer->goes_on[indent] = node->next_sibling != TREE_ROOT;
	output_string(out, terminal_colour(out, COLOUR_DIM));
	for (uint32_t i = 1; i <= indent; i++)
		output_string(out,
			      format_branch(out, i == indent && !is_joined, printer->goes_on[i]));
	if (depth > MAX_INDENT)
		output_format(out, "[%u] ", depth);
	if (node->folded)
		output_format(out, "(back to %s, %" PRIu64 " time%s)%s",
			      printer->labels[node->function], node->folded,
			      node->folded == 1 ? "" : "s", terminal_colour(out, COLOUR_RESET));
	else
		output_format(out, "%s%s%s%s", terminal_colour(out, COLOUR_RESET), colour,
			      printer->labels[node->function], *colour ? COLOUR_RESET : "");
	if (node->site)
		output_format(out, "  %s%s %s%s", terminal_colour(out, COLOUR_DIM),
			      site_preposition(printer->is_upside_down),
			      site_label_in_tree(&printer->sites, printer->trace, tree, index,
						 printer->is_upside_down),
			      terminal_colour(out, COLOUR_RESET));
}

static void add_pruned(struct printer *printer, const struct pruned *pruned)
{
	if (printer->weight == WEIGHT_TIME) {
		table_add(&printer->table, "pruned_ns", NULL, COLUMN_TIME, pruned->total);
		table_add(&printer->table, "net_pruned_ns", NULL, COLUMN_TIME,
			  times_net(&printer->times, pruned->total, pruned->tracer));
	} else {
		table_add(&printer->table, "pruned_bytes", NULL, COLUMN_SIZE, pruned->total);
	}
	table_add(&printer->table, "pruned_paths", NULL, COLUMN_COUNT, pruned->paths);
}

static void add_figures(struct printer *printer, const struct tree_node *node,
			const struct pruned *pruned)
{
	struct table *table = &printer->table;
	const struct times *times = &printer->times;
	double share = times->total ? 100.0 * (double)node->total / (double)times->total : 0;
	const char *blank = node->folded ? "" : NULL;
	bool is_sampled = printer->counts_samples ||
			  function_is_sampled(&printer->trace->functions.items[node->function]);

	table_add(table, "calls", NULL, COLUMN_COUNT, node->calls, .is_unknown = is_sampled);
	table_add(table, "resumes", NULL, COLUMN_COUNT, node->resumes, .is_unknown = is_sampled);
	table_add(table, "total_ns", "Total", COLUMN_TIME, node->total, .shown = blank,
		  .is_rough = times_is_rough(times, node->total, node->tracer),
		  .worth = TABLE_ESSENTIAL, .after = format_inherited_mark(table, node->inherited));
	table_add(table, NULL, printer->has_inherited ? "Inherited" : NULL, COLUMN_TIME,
		  node->inherited, .shown = node->inherited ? NULL : "", .worth = -2);
	table_add(table, NULL, "Total%", COLUMN_PERCENT, .percent = share, .shown = blank);
	if (printer->is_upside_down)
		table_add(table, NULL, "", COLUMN_TIME, .shown = "", .worth = -3);
	else
		table_add(table, "self_ns", "Self", COLUMN_TIME, node->self, .shown = blank,
			  .worth = 2,
			  .is_rough = times_is_rough(times, node->self, node->self_tracer));
	if (pruned && printer->pruned_paths)
		table_add(table, NULL, "Pruned", COLUMN_TIME, pruned->total,
			  .shown = pruned->paths ? NULL : "",
			  .is_rough = times_is_rough(times, pruned->total, pruned->tracer),
			  .worth = 1);
	table_add(table, NULL, "Calls", COLUMN_COUNT, node->calls,
		  .shown = blank ? blank : format_sampled_mark(is_sampled), .worth = 3);
	if (printer->has_resumes)
		table_add(table, NULL, "Resumes", COLUMN_COUNT, node->resumes,
			  .shown = is_sampled ? "" : blank, .worth = -1);
	if (node->folded)
		table_add(table, "folded", NULL, COLUMN_COUNT, node->folded);
	table_add(table, "net_total_ns", NULL, COLUMN_TIME,
		  times_net(times, node->total, node->tracer));
	if (!printer->is_upside_down)
		table_add(table, "net_self_ns", NULL, COLUMN_TIME,
			  times_net(times, node->self, node->self_tracer));
	table_add(table, "inherited_ns", NULL, COLUMN_TIME, node->inherited);
	if (pruned)
		add_pruned(printer, pruned);
}

/* `blank` is "" to show people nothing, or NULL. */
static void add_size(struct printer *printer, const char *key, const char *heading, uint64_t bytes,
		     uint64_t sampled, const char *blank, int worth)
{
	struct table_column column =
		sizes_column(printer->trace->heap, printer->weight, bytes, sampled);

	column.key = key;
	column.heading = heading;
	column.shown = blank ? blank : column.shown;
	column.worth = worth;
	table_add_column(&printer->table, &column);
}

/* In place of add_figures(), for a tree of heap_tree.h. */
static void add_sizes(struct printer *printer, const struct tree_node *node,
		      const struct pruned *pruned)
{
	struct table *table = &printer->table;
	uint64_t whole = printer->times.total;
	const char *blank = node->folded ? "" : NULL;

	add_size(printer, "total_bytes", "Total", node->total, node->tracer, blank,
		 TABLE_ESSENTIAL);
	table_add(table, NULL, "Total%", COLUMN_PERCENT, .shown = blank,
		  .percent = whole ? 100.0 * (double)node->total / (double)whole : 0);
	if (printer->is_upside_down)
		table_add(table, NULL, "", COLUMN_SIZE, .shown = "", .worth = -3);
	else
		add_size(printer, "self_bytes", "Self", node->self, node->self_tracer, blank, 2);
	if (pruned && printer->pruned_paths)
		add_size(printer, NULL, "Pruned", pruned->total, pruned->tracer,
			 pruned->paths ? NULL : "", 1);
	table_add(table, "calls", "Calls", COLUMN_COUNT, node->calls, .shown = blank, .worth = 3);
	table_add(table, "resumes", printer->has_resumes ? "Resumes" : NULL, COLUMN_COUNT,
		  node->resumes, .shown = blank, .worth = -1);
	if (node->folded)
		table_add(table, "folded", NULL, COLUMN_COUNT, node->folded);
	if (pruned)
		add_pruned(printer, pruned);
}

/* Returns the greatest indentation. */
static uint32_t indent(struct printer *printer, const struct tree *tree)
{
	const struct tree_node *nodes = tree->nodes.items;
	uint32_t greatest = 0;

	tree_for_each(at, depth, tree) {
		uint32_t parent = nodes[at].parent;
		bool is_only =
			nodes[parent].first_child == at && nodes[at].next_sibling == TREE_ROOT;

		/* Outermost frames have no branches, so their children need them. */
		printer->indents[at] =
			depth <= 2 ? depth - 1
				   : printer->indents[parent] + !(is_only && printer->joins_chains);
		greatest = MAX(greatest, printer->indents[at]);
	}
	return greatest;
}

/* Prunes the tree, and finds how to show what is left. Returns the share that it went by. */
static double prepare(struct printer *printer, struct tree *tree)
{
	size_t columns = printer->table.format == VIEW_TEXT ? printer->table.out->columns : 0;
	double share =
		printer->min_share < 0 ? prune_choose(tree, READABLE_LINES) : printer->min_share;

	printer->pruned = share > 0 ? prune_tree(tree, share) : NULL;
	printer->pruned_paths = printer->pruned ? printer->pruned[TREE_ROOT].paths : 0;
	printer->has_resumes = printer->has_inherited = printer->joins_chains = false;
	tree_for_each(at, depth, tree) {
		printer->has_resumes |= tree->nodes.items[at].resumes > 0;
		printer->has_inherited |= columns && tree->nodes.items[at].inherited;
		printer->pruned_paths += printer->pruned ? printer->pruned[at].paths : 0;
	}
	printer->has_marked |= printer->has_inherited;
	printer->indents = memory_zeroed(tree->nodes.count, sizeof(*printer->indents));
	if (indent(printer, tree) * LEVEL_COLUMNS > columns / 4 && columns) {
		printer->has_joined = printer->joins_chains = true;
		indent(printer, tree);
	}
	return share;
}

static void note_pruned(struct printer *printer, const struct tree *tree, double share)
{
	const struct pruned *outermost = &printer->pruned[TREE_ROOT];
	bool is_time = printer->weight == WEIGHT_TIME;
	struct units_text (*spell)(uint64_t) = is_time ? units_time : units_bytes;
	AUTO_FREE char *rest = outermost->paths ? memory_format(", but for %s in outermost frames",
								spell(outermost->total).text)
						: NULL;
	AUTO_FREE char *note = memory_format(
		"Left out: %" PRIu64
		" call path%s below %g%% of %s. PRUNED has the %s%s. --min-share 0 shows all",
		printer->pruned_paths, printer->pruned_paths == 1 ? "" : "s", share,
		spell(tree->nodes.items[TREE_ROOT].total).text, is_time ? "time" : "bytes",
		rest ? rest : "");

	format_note(&printer->table, note);
}

/* In JSON it is a flat list, since many readers give up on deep nesting. */
static void print_tree(struct printer *printer, struct tree *tree, const char *key,
		       const char *title)
{
	struct table *table = &printer->table;
	AUTO_FREE uint32_t *positions = memory_zeroed(tree->nodes.count, sizeof(*positions));
	double share = prepare(printer, tree);
	uint32_t depth = 0, count = 0, at = tree_next(tree, TREE_ROOT, TREE_ROOT, &depth);

	if (printer->pruned && table_json(table) && !printer->is_focused)
		add_pruned(printer, &printer->pruned[TREE_ROOT]);
	while (table_next_row(table, key, at != TREE_ROOT && !table->out->error)) {
		const struct tree_node *node = &tree->nodes.items[at];

		if (table_json(table)) {
			positions[at] = count++;
			json_number(&table->json, "depth", depth - 1);
			json_number_if(&table->json, "parent", node->parent != TREE_ROOT,
				       positions[node->parent]);
			format_json_function(&table->json, printer->trace, node->function);
			if (node->site)
				format_json_site(&table->json, printer->trace, node->site);
		}
		(printer->weight == WEIGHT_TIME ? add_figures : add_sizes)(
			printer, node, printer->pruned ? &printer->pruned[at] : NULL);
		if (table_open_cell(table, title))
			print_name(printer, tree, at);
		if (!table->is_heading)
			at = tree_next(tree, at, TREE_ROOT, &depth);
	}
	if (printer->pruned && printer->pruned_paths)
		note_pruned(printer, tree, share);
	free(printer->pruned);
	free(printer->indents);
}

void graph_print(struct output *out, const struct trace *trace, struct tree *tree,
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

	printer.is_focused = true;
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
		printer.counts_samples =
			function_is_sampled(&focus->trace->functions.items[*function]);
		print_tree(&printer, &tree, JSON_LINE "callers", "Callers");
		tree_free(&tree);
		output_string(out, json ? "" : "\n");
		graph_callees(&tree, focus, *function);
		printer.is_upside_down = printer.counts_samples = false;
		print_tree(&printer, &tree, JSON_LINE "callees", "Callees");
		tree_free(&tree);
		if (json)
			json_close(json);
	}
	end(&printer);
}
