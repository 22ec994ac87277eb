#include "utils/view/format.h"

#include <inttypes.h>

#define JSON_VERSION 1

void format_json_string(struct output *out, const char *before, const char *key, const char *value)
{
	output_format(out, "%s\"%s\": ", before, key);
	if (value)
		output_escaped(out, value, TEXT_JSON);
	else
		output_string(out, "null");
}

void format_json_opening(struct output *out, const struct trace *trace)
{
	output_format(out, "{\"version\": %d, \"complete\": %s, \"gaps\": [", JSON_VERSION,
		      trace_is_complete(trace) ? "true" : "false");
	array_for_each(gap, &trace->gaps) {
		format_json_string(out, gap == trace->gaps.items ? "{" : ", {", "reason",
				   gap->reason);
		output_format(out, ", \"pid\": %d, \"requested\": %s}", gap->pid,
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
