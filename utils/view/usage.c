#include "utils/view/usage.h"

#include <inttypes.h>

#include "utils/view/shorten.h"
#include "utils/view/terminal.h"

/* The line of the calls, or else that of the function. Malloc'd. */
static char *locate(const struct usage_caller *caller)
{
	const struct function call = { .file = caller->call_file, .line = caller->call_line };

	return format_location(call.line ? &call : &caller->function);
}

/* Such as "  arg1 holds int, str". */
static void print_text_items(struct output *out, const struct signature_argument *argument)
{
	array_for_each(type, &argument->item_types) {
		if (type == argument->item_types.items)
			format_text(out, "  ", argument->name, " holds");
		format_text(out, type == argument->item_types.items ? " " : ", ", *type, "");
	}
}

static void print_text_tallies(struct output *out, const tally_array *tallies, const char *before,
			       const char *after)
{
	array_for_each(tally, tallies) {
		output_format(out, "%10" PRIu64 "    ", tally->calls);
		format_text(out, before, tally->text, after);
	}
}

/* A special method's name says that already. */
static void print_text_operators(struct output *out, const struct usage_function *function)
{
	uint64_t by_name = 0;

	if (!function->signatures.operators.count || signatures_operator_of(function->name))
		return;
	print_text_tallies(out, &function->signatures.operators, "as operator ", "\n");
	array_for_each(form, &function->signatures.forms)
		by_name += form->symbol ? 0 : form->calls;
	if (by_name)
		output_format(out, "%10" PRIu64 "    by name\n", by_name);
}

static void print_text_function(struct output *out, const struct usage_function *function)
{
	const char *reset = terminal_colour(out, COLOUR_RESET);

	output_format(out, "\n%s%10" PRIu64 "  ", terminal_colour(out, COLOUR_BOLD),
		      function->calls);
	output_escaped(out, function->public_name, TEXT_TERMINAL);
	output_format(out, "%s\n", reset);
	print_text_operators(out, function);
	print_text_tallies(out, &function->signatures.keywords, "passing ", "=\n");
	array_for_each(form, &function->signatures.forms) {
		output_format(out, "%10" PRIu64 "    with ", form->calls);
		format_text(out, "", form->text, terminal_colour(out, COLOUR_DIM));

		/* An index's items are in the form. */
		array_for_each(argument, &form->arguments)
			if (!signatures_is_indexing(form->symbol) ||
			    strcmp(argument->type, "tuple") != 0)
				print_text_items(out, argument);
		output_format(out, "%s\n", reset);
	}
	array_for_each(caller, &function->callers) {
		AUTO_FREE char *location = locate(caller);

		output_format(out, "%10" PRIu64 "    from %s", caller->calls,
			      terminal_kind_colour(out, caller->function.kind));
		output_escaped(out, caller->function.name, TEXT_TERMINAL);
		output_format(out, "%s%s%s", reset, terminal_colour(out, COLOUR_DIM),
			      *location ? "  " : "");
		output_string(out, location);
		output_format(out, "%s\n", reset);
	}
}

static void print_fitted(struct output *out, const struct usage_function *function)
{
	struct output_capture capture;

	output_begin_capture(out, &capture);
	print_text_function(out, function);
	output_end_capture(out, &capture);
	shorten_lines(out, capture.bytes.items, capture.bytes.count, out->columns);
	free(capture.bytes.items);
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
	if (usage->operator_calls || usage->indexing_calls)
		output_format(out,
			      "Operators made at least %" PRIu64
			      " of the calls, and indexing %" PRIu64 "\n",
			      usage->operator_calls, usage->indexing_calls);
	for (size_t i = 0; i < count; i++)
		(out->columns ? print_fitted : print_text_function)(out,
								    &usage->functions.items[i]);
}

/* Adds a malloc'd entry to a cell's list, and frees it. */
static void add_entry(byte_array *cell, char *entry)
{
	array_append(cell, "; ", cell->count ? 2 : 0);
	array_append(cell, entry, strlen(entry));
	free(entry);
}

static void add_list(struct table *table, const char *key, byte_array *cell)
{
	array_add(cell);
	table_add(table, key, NULL, COLUMN_TEXT, .text = (const char *)cell->items);
	cell->count = 0;
}

static void add_signatures(struct table *table, const char *key, byte_array *cell,
			   const signature_array *signatures)
{
	array_for_each(signature, signatures)
		add_entry(cell, memory_format("%" PRIu64 " %s", signature->calls, signature->text));
	add_list(table, key, cell);
}

static void add_tallies(struct table *table, const char *key, byte_array *cell,
			const tally_array *tallies)
{
	array_for_each(tally, tallies)
		add_entry(cell, memory_format("%" PRIu64 " %s", tally->calls, tally->text));
	add_list(table, key, cell);
}

static void add_columns(struct table *table, const struct usage_function *function)
{
	AUTO_FREE byte_array cell = { 0 };

	table_add(table, "name", NULL, COLUMN_TEXT, .text = function->name);
	table_add(table, "calls", NULL, COLUMN_COUNT, function->calls);
	array_for_each(caller, &function->callers) {
		AUTO_FREE char *location = locate(caller);

		add_entry(&cell,
			  memory_format("%" PRIu64 " %s%s%s", caller->calls, caller->function.name,
					*location ? " at " : "", location));
	}
	add_list(table, "callers", &cell);
	add_signatures(table, "signatures", &cell, &function->signatures.recorded);
	table_add(table, "public_name", NULL, COLUMN_TEXT, .text = function->public_name);
	add_signatures(table, "forms", &cell, &function->signatures.forms);
	add_tallies(table, "operators", &cell, &function->signatures.operators);
	add_tallies(table, "keywords", &cell, &function->signatures.keywords);
}

static void print_json_items(struct json *json, const struct call_signature *signature)
{
	bool is_open = false;

	array_for_each(argument, &signature->arguments) {
		if (!argument->item_types.count)
			continue;
		if (!is_open)
			json_open(json, "items", '[');
		is_open = true;
		json_open(json, "", '{');
		json_string(json, "argument", argument->name);
		json_open(json, "types", '[');
		array_for_each(type, &argument->item_types)
			json_string(json, "", *type);
		json_close(json);
		json_close(json);
	}
	if (is_open)
		json_close(json);
}

static void print_json_signature(struct json *json, const struct call_signature *signature)
{
	json_open(json, "", '{');
	json_string(json, "signature", signature->text);
	json_open(json, "args", '[');
	array_for_each(argument, &signature->arguments)
		if (argument->passed == VALUE_PASSED_BY_POSITION)
			json_string(json, "", argument->type);
	json_close(json);
	json_open(json, "keywords", '{');
	array_for_each(argument, &signature->arguments)
		if (argument->passed != VALUE_PASSED_BY_POSITION)
			json_pair(json, argument->name, argument->type);
	json_close(json);
	json_number(json, "calls", signature->calls);
	print_json_items(json, signature);
	json_close(json);
}

static void print_json_form(struct json *json, const struct call_signature *form)
{
	static const char *const manners[] = { [VALUE_PASSED_BY_POSITION] = "position",
					       [VALUE_PASSED_BY_KEYWORD] = "keyword",
					       [VALUE_PASSED_SOMEHOW] = "unknown" };

	json_open(json, "", '{');
	json_string(json, "form", form->text);
	json_string(json, "operator", form->symbol);
	json_number(json, "calls", form->calls);
	json_open(json, "arguments", '[');
	array_for_each(argument, &form->arguments) {
		bool is_array = argument->dimensions >= 0;

		json_open(json, "", '{');
		json_string(json, "name", argument->name);
		json_word(json, "passed", manners[argument->passed]);
		json_string(json, "type", argument->type);
		if (*argument->detail)
			json_string(json, is_array ? "dtype" : "value", argument->detail);
		if (*argument->detail && is_array)
			json_number(json, "dimensions", (uint64_t)argument->dimensions);
		json_close(json);
	}
	json_close(json);
	print_json_items(json, form);
	json_close(json);
}

static void print_json_tallies(struct json *json, const char *key, const tally_array *tallies)
{
	json_open(json, key, '[');
	array_for_each(tally, tallies) {
		json_open(json, "", '{');
		json_string(json, "name", tally->text);
		json_number(json, "calls", tally->calls);
		json_close(json);
	}
	json_close(json);
}

static void print_json_function(struct json *json, const struct usage_function *function)
{
	json_open(json, "\n", '{');
	json_string(json, "name", function->name);
	json_number(json, "calls", function->calls);
	json_open(json, "callers", '[');
	array_for_each(caller, &function->callers) {
		json_open(json, "", '{');
		json_string(json, "name", caller->function.name);
		json_word(json, "kind", function_kind_name(caller->function.kind));
		json_string(json, "file", caller->function.file);
		json_number(json, "line", caller->function.line);
		json_number(json, "calls", caller->calls);
		if (caller->call_line) {
			json_string(json, "call_file", caller->call_file);
			json_number(json, "call_line", caller->call_line);
		}
		json_close(json);
	}
	json_close(json);
	json_open(json, "signatures", '[');
	array_for_each(signature, &function->signatures.recorded)
		print_json_signature(json, signature);
	json_close(json);
	json_string(json, "public_name", function->public_name);
	json_open(json, "forms", '[');
	array_for_each(form, &function->signatures.forms)
		print_json_form(json, form);
	json_close(json);
	print_json_tallies(json, "operators", &function->signatures.operators);
	print_json_tallies(json, "keywords", &function->signatures.keywords);
	json_close(json);
}

static void print_json(struct json *json, const struct usage *usage, size_t count)
{
	format_json_opening(json, &usage->losses);
	json_string(json, "from", usage->from);
	json_string(json, "to", usage->to);
	json_number(json, "calls", usage->calls);
	json_number(json, "compiled_calls", usage->compiled_calls);
	json_number(json, "described_calls", usage->described_calls);
	json_number(json, "operator_calls", usage->operator_calls);
	json_number(json, "indexing_calls", usage->indexing_calls);
	json_open(json, "functions", '[');
	for (size_t i = 0; i < count; i++)
		print_json_function(json, &usage->functions.items[i]);
	output_string(json->out, "\n");
	json_finish(json);
}

void usage_print(struct output *out, const struct usage *usage, enum view_format format,
		 uint64_t top)
{
	size_t count = top && top < usage->functions.count ? top : usage->functions.count;
	struct table table = table_new(out, format);

	if (format == VIEW_JSON)
		print_json(&table.json, usage, count);
	else if (format == VIEW_TEXT)
		print_text(out, usage, count);
	else
		table_for_each(i, &table, NULL, count)
			add_columns(&table, count ? &usage->functions.items[i]
						  : &(struct usage_function){ 0 });
}
