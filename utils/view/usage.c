#include "utils/view/usage.h"

#include <inttypes.h>

#include "utils/view/terminal.h"

static void print_text_function(struct output *out, const struct usage_function *function)
{
	const char *reset = terminal_colour(out, COLOUR_RESET);

	output_format(out, "\n%s%10" PRIu64 "  ", terminal_colour(out, COLOUR_BOLD),
		      function->calls);
	output_escaped(out, function->name, TEXT_TERMINAL);
	output_format(out, "%s\n", reset);
	array_for_each(signature, &function->signatures) {
		output_format(out, "%10" PRIu64 "    with ", signature->calls);
		output_escaped(out, signature->text, TEXT_TERMINAL);
		output_string(out, "\n");
	}
	array_for_each(caller, &function->callers) {
		char *location = format_location(&caller->function);

		output_format(out, "%10" PRIu64 "    from %s", caller->calls,
			      terminal_kind_colour(out, caller->function.kind));
		output_escaped(out, caller->function.name, TEXT_TERMINAL);
		output_format(out, "%s%s%s", reset, terminal_colour(out, COLOUR_DIM),
			      *location ? "  " : "");
		output_string(out, location);
		output_format(out, "%s\n", reset);
		free(location);
	}
}

static void print_text(struct output *out, const struct usage *usage, size_t count)
{
	if (!usage->calls)
		return;
	output_escaped(out, usage->from, TEXT_TERMINAL);
	output_format(out, " made %" PRIu64 " call%s of %zu function%s in ", usage->calls,
		      usage->calls == 1 ? "" : "s", usage->functions.count,
		      usage->functions.count == 1 ? "" : "s");
	output_escaped(out, usage->to, TEXT_TERMINAL);
	output_format(out, ", %" PRIu64 " (%.1f%%) from compiled code\n", usage->compiled_calls,
		      100.0 * (double)usage->compiled_calls / (double)usage->calls);
	for (size_t i = 0; i < count; i++)
		print_text_function(out, &usage->functions.items[i]);
}

/* Adds a malloc'd entry to a cell's list, and frees it. */
static void add_entry(byte_array *cell, char *entry)
{
	array_append(cell, "; ", cell->count ? 2 : 0);
	array_append(cell, entry, strlen(entry));
	free(entry);
}

static void print_cell(struct output *out, byte_array *cell)
{
	array_add(cell);
	output_string(out, ",");
	output_escaped(out, (const char *)cell->items, TEXT_CSV);
	cell->count = 0;
}

static void print_csv(struct output *out, const struct usage *usage, size_t count)
{
	byte_array cell = { 0 };

	output_string(out, "name,calls,callers,signatures\n");
	for (size_t i = 0; i < count; i++) {
		const struct usage_function *function = &usage->functions.items[i];

		output_escaped(out, function->name, TEXT_CSV);
		output_format(out, ",%" PRIu64, function->calls);
		array_for_each(caller, &function->callers) {
			char *location = format_location(&caller->function);

			add_entry(&cell, memory_format("%" PRIu64 " %s%s%s", caller->calls,
						       caller->function.name,
						       *location ? " at " : "", location));
			free(location);
		}
		print_cell(out, &cell);
		array_for_each(signature, &function->signatures)
			add_entry(&cell, memory_format("%" PRIu64 " %s", signature->calls,
						       signature->text));
		print_cell(out, &cell);
		output_string(out, "\n");
	}
	free(cell.items);
}

static void print_json_arguments(struct output *out, const struct usage_signature *signature,
				 bool keywords)
{
	const char *before = "";

	array_for_each(argument, &signature->arguments) {
		if ((argument->keyword != NULL) != keywords)
			continue;
		output_string(out, before);
		if (keywords) {
			output_escaped(out, argument->keyword, TEXT_JSON);
			output_string(out, ": ");
		}
		output_escaped(out, argument->type, TEXT_JSON);
		before = ", ";
	}
}

static void print_json_function(struct output *out, const struct usage_function *function)
{
	format_json_string(out, "\n{", "name", function->name);
	output_format(out, ", \"calls\": %" PRIu64 ", \"callers\": [", function->calls);
	array_for_each(caller, &function->callers) {
		format_json_string(out, caller > function->callers.items ? ", {" : "{", "name",
				   caller->function.name);
		format_json_string(out, ", ", "kind", function_kind_name(caller->function.kind));
		format_json_string(out, ", ", "file", caller->function.file);
		output_format(out, ", \"line\": %u, \"calls\": %" PRIu64 "}", caller->function.line,
			      caller->calls);
	}
	output_string(out, "], \"signatures\": [");
	array_for_each(signature, &function->signatures) {
		format_json_string(out, signature > function->signatures.items ? ", {" : "{",
				   "signature", signature->text);
		output_string(out, ", \"args\": [");
		print_json_arguments(out, signature, false);
		output_string(out, "], \"keywords\": {");
		print_json_arguments(out, signature, true);
		output_format(out, "}, \"calls\": %" PRIu64 "}", signature->calls);
	}
	output_string(out, "]}");
}

static void print_json(struct output *out, const struct usage *usage, size_t count)
{
	format_json_opening(out, &usage->losses);
	format_json_string(out, ", ", "from", usage->from);
	format_json_string(out, ", ", "to", usage->to);
	output_format(out,
		      ", \"calls\": %" PRIu64 ", \"compiled_calls\": %" PRIu64 ", \"functions\": [",
		      usage->calls, usage->compiled_calls);
	for (size_t i = 0; i < count; i++) {
		output_string(out, i ? "," : "");
		print_json_function(out, &usage->functions.items[i]);
	}
	output_string(out, "\n]}\n");
}

void usage_print(struct output *out, const struct usage *usage, enum view_format format,
		 uint64_t top)
{
	size_t count = top && top < usage->functions.count ? top : usage->functions.count;

	if (format == VIEW_JSON)
		print_json(out, usage, count);
	else if (format == VIEW_CSV)
		print_csv(out, usage, count);
	else
		print_text(out, usage, count);
}
