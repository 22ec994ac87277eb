#include <inttypes.h>

#include "utils/view/compared.h"
#include "utils/view/terminal.h"

#define COLOUR_GREEN "\033[32m"
#define CELL_WIDTH 12

/* The columns for calls come first, and an edge has no self time. */
static const struct {
	const char *title;
	const char *key;
	enum column_kind kind;
	size_t offset; /* in a struct counts */
} measures[] = {
	{ "Calls change", "calls", COLUMN_COUNT, offsetof(struct counts, calls) },
	{ "Total change", "total_ns", COLUMN_SHORT_TIME, offsetof(struct counts, total) },
	{ "Self change", "self_ns", COLUMN_SHORT_TIME, offsetof(struct counts, self) },
};

static uint64_t value_of(const struct change *change, size_t measure, enum side side)
{
	return *(const uint64_t *)((const char *)&change->amounts[side] + measures[measure].offset);
}

/* People see the two sides only of the calls. */
static void add_measure(struct table *table, const struct change *change, size_t i)
{
	uint64_t before = value_of(change, i, BEFORE), after = value_of(change, i, AFTER);
	int64_t rise = (int64_t)(after - before);
	const char *colour = rise > 0 ? COLOUR_RED : rise ? COLOUR_GREEN : NULL;
	const char *sign = rise > 0 ? "+" : rise ? "-" : NULL;
	struct json *json = table_json(table);

	if (json)
		json_open(json, measures[i].key, '{');
	table_add(table, NULL, measures[i].title, measures[i].kind, change_size(rise),
		  .width = CELL_WIDTH, .sign = sign, .colour = colour);
	table_add(table, "before", i ? NULL : "Before", COLUMN_COUNT, before, .width = CELL_WIDTH);
	table_add(table, "after", i ? NULL : "After", COLUMN_COUNT, after, .width = CELL_WIDTH);
	if (json) {
		json_format(json, "change", "%" PRId64, rise);
		json_close(json);
	}
}

static void print_name(struct compared_view *view, const struct change *change,
		       const struct compared_edge *edge)
{
	const struct compared_function *functions = view->comparison->functions.items;

	if (edge && edge->caller != NO_FUNCTION)
		compared_print_text(view, "", functions[edge->caller].name, " ");
	if (edge)
		output_string(view->table.out, view->table.format == VIEW_MARKDOWN ? "→ " : "-> ");
	compared_print_text(view, "", functions[change->function].name, "");
	if (strcmp(change->status, "changed") != 0)
		output_format(view->table.out, " (%s)", change->status);
}

static void add_columns(struct compared_view *view, const struct change *change, bool is_edge,
			bool has_times)
{
	const struct comparison *comparison = view->comparison;
	const struct compared_function *functions = comparison->functions.items;
	const struct compared_edge *edge = is_edge ? &comparison->edges.items[change->edge] : NULL;
	struct call_path path = { .functions = { change->function }, 1 };
	struct table *table = &view->table;
	struct json *json = table_json(table);
	bool is_text = table->format == VIEW_TEXT;
	const char *edge_title = is_text ? "Caller -> function" : "Caller → function";

	if (change->edge != NO_EDGE)
		path = comparison_explain(comparison, change->edge);
	table_add(table, "status", NULL, COLUMN_TEXT, .text = change->status);
	if (json)
		compared_json_function(view, false, change->function,
				       functions[change->function].source);
	if (json && edge)
		compared_json_function(view, true, edge->caller, functions[edge->caller].source);
	for (size_t i = 0; i < COUNT_OF(measures) - is_edge; i++) {
		if (!i || has_times)
			add_measure(table, change, i);
		else
			table_add(table, measures[i].key, .is_unknown = true);
	}
	if (table_open_cell(table, edge ? edge_title : "Function"))
		print_name(view, change, edge);
	if (is_text && !table->is_heading && path.count > 1u + is_edge) {
		output_format(table->out, "\n%*s%s", CELL_WIDTH, "",
			      terminal_colour(table->out, COLOUR_DIM));
		compared_print_path(view, &path);
		output_string(table->out, terminal_colour(table->out, COLOUR_RESET));
	} else if (json || (!is_text && table_open_cell(table, "Path"))) {
		compared_print_path(view, &path);
	}
}

static void print_table(struct compared_view *view, const struct changes *changes, bool is_of_edges)
{
	const change_array *rows = is_of_edges ? &changes->edges : &changes->functions;
	const char *key = is_of_edges ? JSON_LINE "edges" : JSON_LINE "functions";

	if (!rows->count && view->table.format != VIEW_JSON)
		return;
	if (view->table.format == VIEW_MARKDOWN || (view->table.format == VIEW_TEXT && is_of_edges))
		output_string(view->table.out, "\n");
	table_for_each(i, &view->table, key, compared_row_count(view, rows->count))
		add_columns(view, &rows->items[i], is_of_edges, changes->has_times);
	compared_print_omitted(view, rows->count);
}

void changes_print(struct compared_view *view, const struct changes *changes,
		   const string_array *notes)
{
	bool is_markdown = view->table.format == VIEW_MARKDOWN;

	if (view->table.format == VIEW_JSON) {
		compared_json_opening(view);
	} else {
		if (is_markdown) {
			compared_print_text(view, "### xtrace diff: ",
					    view->comparison->sides[BEFORE].label, " → ");
			compared_print_text(view, "", view->comparison->sides[AFTER].label, "\n");
		}
		array_for_each(note, notes)
			compared_print_note(view, *note);
		if (!changes->functions.count && !changes->edges.count)
			output_string(view->table.out,
				      is_markdown ? "\nNo differences.\n" : "no differences\n");
	}
	view->table.has_titles = true;
	print_table(view, changes, false);
	print_table(view, changes, true);
	if (view->table.format == VIEW_JSON)
		json_finish(&view->table.json);
}
