#include <inttypes.h>
#include <stdio.h>

#include "utils/base/units.h"
#include "utils/view/compared.h"
#include "utils/view/format.h"
#include "utils/view/terminal.h"

#define COLOUR_GREEN "\033[32m"
#define CELL_WIDTH 12

/* The columns for calls come first, and an edge has no self time. */
static const struct {
	const char *title;
	const char *key;
	size_t offset; /* in a struct amount */
} measures[] = {
	{ "Calls", "calls", offsetof(struct amount, calls) },
	{ "Total", "total_ns", offsetof(struct amount, total) },
	{ "Self", "self_ns", offsetof(struct amount, self) },
};

/* The functions, or the edges. */
struct table {
	const struct compared_view *view;
	const change_array *rows;
	bool is_of_edges;
	size_t measure_count; /* those that have values */
};

static uint64_t value_of(const struct change *change, size_t measure, enum side side)
{
	return *(const uint64_t *)((const char *)&change->amounts[side] + measures[measure].offset);
}

static int64_t change_of(const struct change *change, size_t measure)
{
	return (int64_t)(value_of(change, measure, AFTER) - value_of(change, measure, BEFORE));
}

static const struct compared_edge *edge_of(const struct table *table, const struct change *change)
{
	return &table->view->comparison->edges.items[change->edge];
}

static struct call_path path_of(const struct table *table, const struct change *change)
{
	return change->edge == NO_EDGE ? (struct call_path){ .functions = { change->function }, 1 }
				       : comparison_explain(table->view->comparison, change->edge);
}

static void print_json_row(const struct table *table, const struct change *change)
{
	const struct compared_view *view = table->view;
	const struct compared_function *functions = view->comparison->functions.items;
	struct call_path path = path_of(table, change);

	format_json_string(view->out, "{", "status", change->status);
	compared_json_function(view, "function", "", change->function,
			       functions[change->function].source);
	if (table->is_of_edges)
		compared_json_function(view, "caller", "caller_", edge_of(table, change)->caller,
				       functions[edge_of(table, change)->caller].source);
	for (size_t i = 0; i < COUNT_OF(measures) - table->is_of_edges; i++) {
		output_format(view->out, ", \"%s\": ", measures[i].key);
		if (i < table->measure_count)
			output_format(view->out,
				      "{\"before\": %" PRIu64 ", \"after\": %" PRIu64
				      ", \"change\": %" PRId64 "}",
				      value_of(change, i, BEFORE), value_of(change, i, AFTER),
				      change_of(change, i));
		else
			output_string(view->out, "null");
	}
	compared_print_path(view, &path);
	output_string(view->out, "}");
}

static void print_json(const struct table *table)
{
	struct output *out = table->view->out;

	output_format(out, ",\n \"%s\": [", table->is_of_edges ? "edges" : "functions");
	for (size_t i = 0; i < compared_row_count(table->view, table->rows->count); i++) {
		output_string(out, i ? ",\n  " : "\n  ");
		print_json_row(table, &table->rows->items[i]);
	}
	output_string(out, table->is_of_edges ? "]}\n" : "]");
}

static void print_cell(const struct table *table, const char *text, const char *colour)
{
	struct output *out = table->view->out;

	if (table->view->format == COMPARED_MARKDOWN)
		output_format(out, "| %s ", text);
	else
		output_format(out, "%s%*s%s ", terminal_colour(out, colour), CELL_WIDTH, text,
			      terminal_colour(out, *colour ? COLOUR_RESET : ""));
}

static void print_value(const struct table *table, size_t measure, const char *sign, uint64_t value)
{
	char text[32];

	if (measure)
		snprintf(text, sizeof(text), "%s%s", sign, units_time(value).text);
	else
		snprintf(text, sizeof(text), "%s%" PRIu64, sign, value);
	print_cell(table, text, *sign == '+' ? COLOUR_RED : *sign ? COLOUR_GREEN : "");
}

static void print_heading(const struct table *table)
{
	bool is_markdown = table->view->format == COMPARED_MARKDOWN;
	struct output *out = table->view->out;

	output_string(out, is_markdown || table->is_of_edges ? "\n" : "");
	for (size_t i = 0; i < table->measure_count; i++) {
		char title[32];

		snprintf(title, sizeof(title), "%s change", measures[i].title);
		print_cell(table, title, COLOUR_BOLD);
		if (!i) {
			print_cell(table, "Before", COLOUR_BOLD);
			print_cell(table, "After", COLOUR_BOLD);
		}
	}
	if (!is_markdown) {
		output_format(out, " %s%s%s\n", terminal_colour(out, COLOUR_BOLD),
			      table->is_of_edges ? "Caller -> function" : "Function",
			      terminal_colour(out, COLOUR_RESET));
		return;
	}
	output_format(out, "| %s | Path |\n",
		      table->is_of_edges ? "Caller → function" : "Function");
	for (size_t i = 0; i < table->measure_count + 2; i++)
		output_string(out, "|--:");
	output_string(out, "|---|---|\n");
}

static void print_name(const struct table *table, const struct change *change)
{
	const struct compared_view *view = table->view;
	const struct compared_function *functions = view->comparison->functions.items;

	if (table->is_of_edges) {
		uint32_t caller = edge_of(table, change)->caller;

		if (caller != NO_FUNCTION)
			compared_print_text(view, functions[caller].name);
		output_format(view->out, "%s%s ", caller == NO_FUNCTION ? "" : " ",
			      view->format == COMPARED_MARKDOWN ? "→" : "->");
	}
	compared_print_text(view, functions[change->function].name);
	if (strcmp(change->status, "changed") != 0)
		output_format(view->out, " (%s)", change->status);
}

static void print_row(const struct table *table, const struct change *change)
{
	bool is_markdown = table->view->format == COMPARED_MARKDOWN;
	struct call_path path = path_of(table, change);
	struct output *out = table->view->out;

	for (size_t i = 0; i < table->measure_count; i++) {
		int64_t difference = change_of(change, i);

		print_value(table, i,
			    difference > 0 ? "+"
			    : difference   ? "-"
					   : "",
			    change_size(difference));
		for (enum side side = BEFORE; side < SIDES && !i; side++)
			print_value(table, i, "", value_of(change, i, side));
	}
	output_string(out, is_markdown ? "| " : " ");
	print_name(table, change);
	if (is_markdown) {
		output_string(out, " | ");
		compared_print_path(table->view, &path);
		output_string(out, " |");
	} else if (path.count > 1u + table->is_of_edges) {
		output_format(out, "\n%*s%s", CELL_WIDTH, "", terminal_colour(out, COLOUR_DIM));
		compared_print_path(table->view, &path);
		output_string(out, terminal_colour(out, COLOUR_RESET));
	}
	output_string(out, "\n");
}

static void print_table(const struct table *table)
{
	if (table->view->format == COMPARED_JSON) {
		print_json(table);
	} else if (table->rows->count) {
		print_heading(table);
		for (size_t i = 0; i < compared_row_count(table->view, table->rows->count); i++)
			print_row(table, &table->rows->items[i]);
		compared_print_omitted(table->view, table->rows->count);
	}
}

void changes_print(const struct compared_view *view, const struct changes *changes,
		   const string_array *notes)
{
	bool is_markdown = view->format == COMPARED_MARKDOWN;

	if (view->format == COMPARED_JSON) {
		compared_json_opening(view);
	} else {
		if (is_markdown) {
			output_string(view->out, "### xtrace diff: ");
			compared_print_text(view, view->comparison->sides[BEFORE].label);
			output_string(view->out, " → ");
			compared_print_text(view, view->comparison->sides[AFTER].label);
			output_string(view->out, "\n");
		}
		array_for_each(note, notes)
			compared_print_note(view, *note);
		if (!changes->functions.count && !changes->edges.count)
			output_string(view->out,
				      is_markdown ? "\nNo differences.\n" : "no differences\n");
	}
	print_table(
		&(struct table){ view, &changes->functions, false, changes->has_times ? 3 : 1 });
	print_table(&(struct table){ view, &changes->edges, true, changes->has_times ? 2 : 1 });
}
