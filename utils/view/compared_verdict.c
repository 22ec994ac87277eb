#include <inttypes.h>

#include "utils/gate/baseline.h"
#include "utils/view/compared.h"
#include "utils/view/terminal.h"

static const char *result_of(const struct verdict *verdict)
{
	return verdict->failures.count ? "failed" : verdict->updated ? "updated" : "passed";
}

void verdict_print_result(struct compared_view *view, const struct verdict *verdict)
{
	uint64_t calls = 0, functions = 0;

	array_for_each(function, &view->comparison->functions) {
		calls += function->amounts[AFTER].calls;
		functions += function->amounts[AFTER].calls > 0;
	}
	output_string(view->table.out, result_of(verdict));
	if (verdict->failures.count) {
		output_format(view->table.out, ": %zu failure%s", verdict->failures.count,
			      verdict->failures.count == 1 ? "" : "s");
		return;
	}
	if (verdict->updated)
		compared_print_text(view, " ", verdict->updated, "");
	if (calls)
		output_format(view->table.out, ": %" PRIu64 " call%s of %" PRIu64 " function%s",
			      calls, calls == 1 ? "" : "s", functions, functions == 1 ? "" : "s");
}

#define SHOWN_CONSEQUENCES 3

static void print_consequences(struct compared_view *view, const struct failure *failure)
{
	const struct compared_function *functions = view->comparison->functions.items;
	size_t count = failure->consequences.count;

	for (size_t i = 0; i < count && i < SHOWN_CONSEQUENCES; i++) {
		const struct compared_edge *edge =
			&view->comparison->edges.items[failure->consequences.items[i]];
		uint64_t before = edge->amounts[BEFORE].calls;

		compared_print_text(view,
				    edge->kind == EDGE_INSIDE ? "    with it: calls inside "
							      : "    with it: ",
				    functions[edge->callee].name, "");
		if (edge->caller != NO_FUNCTION)
			compared_print_text(view, " by ", functions[edge->caller].name, "");
		output_format(view->table.out, ", from %s%" PRIu64 " to %" PRIu64 "\n",
			      edge->is_rough ? "at most " : "",
			      edge->is_rough && !before ? BASELINE_ROUGH_MIN : before,
			      edge->amounts[AFTER].calls);
	}
	if (count > SHOWN_CONSEQUENCES)
		output_format(view->table.out, "    and %zu more\n", count - SHOWN_CONSEQUENCES);
}

static void json_consequences(struct compared_view *view, const struct failure *failure)
{
	const struct compared_function *functions = view->comparison->functions.items;
	struct json *json = &view->table.json;

	json_open(json, "consequences", '[');
	array_for_each(index, &failure->consequences) {
		const struct compared_edge *edge = &view->comparison->edges.items[*index];

		json_open(json, "", '{');
		json_string(json, "function", functions[edge->callee].name);
		json_string(json, "caller", edge->caller ? functions[edge->caller].name : NULL);
		json_number(json, "before", edge->amounts[BEFORE].calls);
		json_number(json, "after", edge->amounts[AFTER].calls);
		json_close(json);
	}
	json_close(json);
}

/* In a table it goes in the path's cell. */
static void add_weight(struct compared_view *view, const struct failure *failure)
{
	struct table *table = &view->table;

	table_add(table, "weight", NULL, COLUMN_COUNT, failure->weight,
		  .is_unknown = failure->rule != FAILED_CALLS);
	table_add(table, "external", NULL, COLUMN_TEXT, .text = failure->external);
	table_add(table, "external_calls", NULL, COLUMN_COUNT, failure->external_calls,
		  .is_unknown = !failure->external);
	table_add(table, "test", NULL, COLUMN_TEXT, .text = failure->test);
	table_add(table, "upgrade", NULL, COLUMN_TEXT, .text = failure->upgrade);
	if (table_json(table))
		json_consequences(view, failure);
	else if (failure->ending && !table->is_heading)
		compared_print_text(view, " (", failure->ending + strlen("; "), ")");
}

void verdict_print_failure(struct compared_view *view, const struct failure *failure)
{
	struct output *out = view->table.out;

	compared_print_text(view, "", failure->message, "\n");
	if (failure->path.count > 1) {
		output_format(out, "    %s", terminal_colour(out, COLOUR_DIM));
		compared_print_path(view, &failure->path);
		output_format(out, "%s\n", terminal_colour(out, COLOUR_RESET));
	}
	print_consequences(view, failure);
}

static void print_text(struct compared_view *view, const struct verdict *verdict)
{
	struct output *out = view->table.out;

	for (size_t i = 0; i < compared_row_count(view, verdict->failures.count); i++) {
		const struct failure *failure = &verdict->failures.items[i];

		output_format(out, "%s%s:%s ", terminal_colour(out, COLOUR_RED),
			      failed_rule_names[failure->rule], terminal_colour(out, COLOUR_RESET));
		verdict_print_failure(view, failure);
	}
	compared_print_omitted(view, verdict->failures.count);
	verdict_print_result(view, verdict);
	output_string(out, "\n");
}

static void add_function(struct compared_view *view, bool is_caller, uint32_t function,
			 struct source source)
{
	if (view->table.format == VIEW_JSON)
		compared_json_function(view, is_caller, function, source);
	if (!table_open_cell(&view->table, is_caller ? "Caller" : "Function") ||
	    function == NO_FUNCTION)
		return;
	compared_print_text(view, "", view->comparison->functions.items[function].name, "");
	if (source.file) {
		AUTO_FREE char *location = memory_format("%s:%u", source.file, source.line);

		compared_print_text(view, " at ", location, "");
	}
}

/* The one that made the most calls. In a table it goes in the caller's cell. */
static void add_line(struct compared_view *view, const struct blamed_lines *lines)
{
	struct json *json = table_json(&view->table);

	if (lines->count && json) {
		json_string(json, "call_file", lines->sources->file);
		json_number(json, "call_line", lines->sources->line);
	} else if (lines->count && !view->table.is_heading) {
		AUTO_FREE char *location =
			memory_format("%s:%u", lines->sources->file, lines->sources->line);

		compared_print_text(view, " (calling at ", location, ")");
	}
}

static void add_columns(struct compared_view *view, const struct failure *failure)
{
	struct table *table = &view->table;
	enum column_kind kind = failure->rule == FAILED_TIME	? COLUMN_SHORT_TIME
				: failure->rule == FAILED_BYTES ? COLUMN_SIZE
								: COLUMN_COUNT;
	bool is_command = failure->rule == FAILED_COMMAND;
	const char *rule = failed_rule_names[failure->rule];

	table_add(table, "rule", "Rule", COLUMN_TEXT, .text = rule, .shown = rule);
	if (failure->under && table->format == VIEW_MARKDOWN && !table->is_heading)
		compared_print_text(view, " under ", failure->under, "");
	table_add(table, "message", NULL, COLUMN_TEXT, .text = failure->message);
	add_function(view, false, failure->function, failure->source);
	add_function(view, true, failure->caller, failure->caller_source);
	add_line(view, &failure->lines);
	table_add(table, "under", NULL, COLUMN_TEXT, .text = failure->under);
	table_add(table, "before", "Baseline", kind, failure->before,
		  .is_unknown = failure->rule < FAILED_CALLS);
	table_add(table, "after", "Now", kind, failure->after, .is_unknown = is_command);
	table_add(table, "limit", "Limit", kind, failure->limit, .is_unknown = is_command);
	if (table_json(table) || table_open_cell(table, "Path"))
		compared_print_path(view, &failure->path);
	add_weight(view, failure);
}

static void print_table(struct compared_view *view, const struct verdict *verdict)
{
	size_t count = compared_row_count(view, verdict->failures.count);

	table_for_each(i, &view->table, JSON_LINE "failures", count)
		add_columns(view, &verdict->failures.items[i]);
}

static void print_json(struct compared_view *view, const struct verdict *verdict)
{
	struct json *json = &view->table.json;

	compared_json_opening(view);
	json_word(json, "result", result_of(verdict));
	json_strings(json, JSON_LINE "notes", (const char **)verdict->notes.items,
		     verdict->notes.count);
	json_strings(json, "hints", (const char **)verdict->hints.items, verdict->hints.count);
	print_table(view, verdict);
	json_finish(json);
}

static void print_markdown(struct compared_view *view, const struct verdict *verdict)
{
	output_string(view->table.out, "### xtrace check ");
	verdict_print_result(view, verdict);
	output_string(view->table.out, verdict->failures.count ? "\n\n" : "\n");

	/* If the command failed, nothing else is judged, and the message has none of its text. */
	if (verdict->failures.count && verdict->failures.items->rule == FAILED_COMMAND)
		output_format(view->table.out, "%s\n", verdict->failures.items->message);
	else if (verdict->failures.count)
		print_table(view, verdict);
	compared_print_omitted(view, verdict->failures.count);
	for (size_t i = 0; i < verdict->notes.count; i++) {
		AUTO_FREE char *note =
			memory_format("%s%s", verdict->notes.items[i], verdict->hints.items[i]);

		compared_print_note(view, note);
	}
}

void verdict_print(struct compared_view *view, const struct verdict *verdict)
{
	if (view->table.format == VIEW_JSON)
		print_json(view, verdict);
	else if (view->table.format == VIEW_MARKDOWN)
		print_markdown(view, verdict);
	else
		print_text(view, verdict);
}
