#include "utils/view/values.h"

void values_print_arguments(struct output *out, struct value_reader *reader,
			    const struct function *function, const struct values *values)
{
	values_read_arguments(reader, function, values);
	array_for_each(value, &reader->values) {
		output_string(out, value > reader->values.items ? ", " : "");
		if (value->passing != VALUE_BY_POSITION) {
			output_escaped(out, value->name, TEXT_TERMINAL);
			output_string(out, "=");
		}
		output_escaped(out, value->text, TEXT_TERMINAL);
	}
}

void values_print_result(struct output *out, struct value_reader *reader,
			 const struct values *values)
{
	const struct value *result = values_read_result(reader, values);

	if (!result)
		return;
	output_string(out, result->is_raised ? " " : " = ");
	output_escaped(out, result->text, TEXT_TERMINAL);
}

void values_print_json_arguments(struct json *json, struct value_reader *reader,
				 const struct function *function, const struct values *values)
{
	values_read_arguments(reader, function, values);
	if (!reader->values.count)
		return;
	json_open(json, "args", '{');
	array_for_each(value, &reader->values)
		json_pair(json, value->name, value->text);
	json_close(json);
}

void values_print_json_result(struct json *json, struct value_reader *reader,
			      const struct values *values)
{
	const struct value *result = values_read_result(reader, values);

	if (result)
		json_string(json, "retval", result->text);
	if (result && result->is_raised)
		json_string(json, "exception", result->type);
}

void values_print_backtrace(struct output *out, const struct trace *trace,
			    const struct values *values)
{
	size_t at = 0;

	for (const struct function *caller; (caller = values_read_caller(trace, values, &at));) {
		output_string(out, " <- ");
		output_escaped(out, caller->name, TEXT_TERMINAL);
	}
}

void values_print_json_backtrace(struct json *json, const struct trace *trace,
				 const struct values *values)
{
	size_t at = 0;
	const struct function *caller = values_read_caller(trace, values, &at);

	if (!caller)
		return;
	json_open(json, "backtrace", '[');
	for (; caller; caller = values_read_caller(trace, values, &at)) {
		json_open(json, "", '{');
		json_string(json, "name", caller->name);
		json_string(json, "module", caller->module);
		json_close(json);
	}
	json_close(json);
}
