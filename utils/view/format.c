#include "utils/view/format.h"

#include <inttypes.h>

#include "utils/view/terminal.h"

#define JSON_VERSION 1

void format_json_string(struct output *out, const char *before, const char *key, const char *value)
{
	output_format(out, "%s\"%s\": ", before, key);
	if (value)
		output_escaped(out, value, TEXT_JSON);
	else
		output_string(out, "null");
}

void format_json_thread(struct output *out, const struct thread *thread)
{
	output_string(out, ", \"pid\": ");
	output_number(out, (uint32_t)thread->identity.pid);
	output_string(out, ", \"tid\": ");
	output_number(out, (uint32_t)thread->identity.tid);
	output_string(out, ", \"process\": ");
	output_number(out, thread->of_process.number);
	output_string(out, ", \"thread\": ");
	output_number(out, thread->of_thread.number);
}

void format_json_opening(struct output *out, const struct trace *trace)
{
	output_format(out, "{\"version\": %d, \"complete\": %s, \"gaps\": [", JSON_VERSION,
		      trace_is_complete(trace) ? "true" : "false");
	array_for_each(gap, &trace->gaps) {
		format_json_string(out, gap == trace->gaps.items ? "{" : ", {", "reason",
				   gap->reason);
		output_format(out, ", \"pid\": %d, \"process\": %u, \"requested\": %s}",
			      gap->process.id, gap->process.number,
			      gap->requested ? "true" : "false");
	}
	output_string(out, "]");
	if (trace->unchecked_events)
		output_format(out, ", \"unchecked_events\": %" PRIu64, trace->unchecked_events);
}

char *format_location(const struct function *function)
{
	char *file = text_escape(function->file, TEXT_TERMINAL);

	if (!function->line)
		return file;

	char *location = memory_format("%s:%u", file, function->line);

	free(file);
	return location;
}

void format_json_function(struct output *out, const char *before, const struct trace *trace,
			  uint32_t index)
{
	const struct function *function = &trace->functions.items[index];

	output_format(out, "%s\"id\": %u", before, index);
	format_json_string(out, ", ", "name", function->name);
	format_json_string(out, ", ", "kind", function_kind_name(function->kind));
	format_json_string(out, ", ", "file", function->file);
	output_format(out, ", \"line\": %u", function->line);
}

void format_name(struct output *out, const struct function *function)
{
	const char *colour = terminal_kind_colour(out, function->kind);

	output_string(out, colour);
	output_escaped(out, function->name, TEXT_TERMINAL);
	output_string(out, *colour ? COLOUR_RESET : "");
}
