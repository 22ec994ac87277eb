#include <inttypes.h>

#include "utils/base/units.h"
#include "utils/view/compared.h"
#include "utils/view/format.h"
#include "utils/view/terminal.h"

static const char *result_of(const struct verdict *verdict)
{
	return verdict->failures.count ? "failed" : verdict->updated ? "updated" : "passed";
}

static void print_json_failure(const struct compared_view *view, const struct failure *failure)
{
	bool has_counts = failure->rule != FAILED_COMMAND;

	format_json_string(view->out, "{", "rule", failed_rule_names[failure->rule]);
	format_json_string(view->out, ", ", "message", failure->message);
	compared_json_function(view, "function", "", failure->function, failure->source);
	compared_json_function(view, "caller", "caller_", failure->caller, failure->caller_source);
	format_json_string(view->out, ", ", "under", failure->under);
	compared_json_number(view, "before", failure->rule >= FAILED_CALLS,
			     (int64_t)failure->before);
	compared_json_number(view, "after", has_counts, (int64_t)failure->after);
	compared_json_number(view, "limit", has_counts, (int64_t)failure->limit);
	compared_print_path(view, &failure->path);
	output_string(view->out, "}");
}

static void print_json(const struct compared_view *view, const struct verdict *verdict)
{
	compared_json_opening(view);
	format_json_string(view->out, ", ", "result", result_of(verdict));
	output_string(view->out, ",\n \"notes\": [");
	for (size_t i = 0; i < verdict->notes.count; i++) {
		output_string(view->out, i ? ", " : "");
		compared_print_text(view, verdict->notes.items[i]);
	}
	output_string(view->out, "],\n \"failures\": [");
	for (size_t i = 0; i < compared_row_count(view, verdict->failures.count); i++) {
		output_string(view->out, i ? ",\n  " : "\n  ");
		print_json_failure(view, &verdict->failures.items[i]);
	}
	output_string(view->out, "]}\n");
}

/* Such as "passed: 1200 calls of 35 functions". */
static void print_result(const struct compared_view *view, const struct verdict *verdict)
{
	uint64_t calls = 0, functions = 0;

	array_for_each(function, &view->comparison->functions) {
		calls += function->amounts[AFTER].calls;
		functions += function->amounts[AFTER].calls > 0;
	}
	output_string(view->out, result_of(verdict));
	if (verdict->failures.count) {
		output_format(view->out, ": %zu failure%s", verdict->failures.count,
			      verdict->failures.count == 1 ? "" : "s");
		return;
	}
	if (verdict->updated) {
		output_string(view->out, " ");
		compared_print_text(view, verdict->updated);
	}
	if (calls)
		output_format(view->out, ": %" PRIu64 " call%s of %" PRIu64 " function%s", calls,
			      calls == 1 ? "" : "s", functions, functions == 1 ? "" : "s");
}

static void print_text(const struct compared_view *view, const struct verdict *verdict)
{
	struct output *out = view->out;

	for (size_t i = 0; i < compared_row_count(view, verdict->failures.count); i++) {
		const struct failure *failure = &verdict->failures.items[i];

		output_format(out, "%s%s:%s ", terminal_colour(out, COLOUR_RED),
			      failed_rule_names[failure->rule], terminal_colour(out, COLOUR_RESET));
		compared_print_text(view, failure->message);
		output_string(out, "\n");
		if (failure->path.count > 1) {
			output_format(out, "    %s", terminal_colour(out, COLOUR_DIM));
			compared_print_path(view, &failure->path);
			output_format(out, "%s\n", terminal_colour(out, COLOUR_RESET));
		}
	}
	compared_print_omitted(view, verdict->failures.count);
	print_result(view, verdict);
	output_string(out, "\n");
}

static void print_function_cell(const struct compared_view *view, uint32_t function,
				struct source source)
{
	output_string(view->out, " | ");
	if (function != NO_FUNCTION)
		compared_print_text(view, view->comparison->functions.items[function].name);
	if (function != NO_FUNCTION && source.file) {
		char *location = memory_format("%s:%u", source.file, source.line);

		output_string(view->out, " at ");
		compared_print_text(view, location);
		free(location);
	}
}

static void print_count_cell(struct output *out, const struct failure *failure, uint64_t count)
{
	output_string(out, " | ");
	if (failure->rule == FAILED_TIME)
		output_string(out, units_time(count).text);
	else
		output_number(out, count);
}

static void print_markdown_row(const struct compared_view *view, const struct failure *failure)
{
	output_format(view->out, "| %s", failed_rule_names[failure->rule]);
	if (failure->under) {
		output_string(view->out, " under ");
		compared_print_text(view, failure->under);
	}
	print_function_cell(view, failure->function, failure->source);
	print_function_cell(view, failure->caller, failure->caller_source);
	if (failure->rule >= FAILED_CALLS)
		print_count_cell(view->out, failure, failure->before);
	else
		output_string(view->out, " | ");
	print_count_cell(view->out, failure, failure->after);
	print_count_cell(view->out, failure, failure->limit);
	output_string(view->out, " | ");
	compared_print_path(view, &failure->path);
	output_string(view->out, " |\n");
}

static void print_markdown(const struct compared_view *view, const struct verdict *verdict)
{
	output_string(view->out, "### xtrace check ");
	print_result(view, verdict);
	output_string(view->out, "\n");
	for (size_t i = 0; i < compared_row_count(view, verdict->failures.count); i++) {
		const struct failure *failure = &verdict->failures.items[i];

		/* Nothing else is judged then, and the message has no text of the program's. */
		if (failure->rule == FAILED_COMMAND) {
			output_format(view->out, "\n%s\n", failure->message);
			continue;
		}
		if (!i)
			output_string(
				view->out,
				"\n| Rule | Function | Caller | Baseline | Now | Limit | Path |\n"
				"|---|---|---|--:|--:|--:|---|\n");
		print_markdown_row(view, failure);
	}
	compared_print_omitted(view, verdict->failures.count);
	array_for_each(note, &verdict->notes)
		compared_print_note(view, *note);
}

void verdict_print(const struct compared_view *view, const struct verdict *verdict)
{
	if (view->format == COMPARED_JSON)
		print_json(view, verdict);
	else if (view->format == COMPARED_MARKDOWN)
		print_markdown(view, verdict);
	else
		print_text(view, verdict);
}
