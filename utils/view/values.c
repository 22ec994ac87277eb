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

void values_print_json_arguments(struct output *out, struct value_reader *reader,
				 const struct function *function, const struct values *values)
{
	values_read_arguments(reader, function, values);
	array_for_each(value, &reader->values) {
		output_string(out, value > reader->values.items ? ", " : ", \"args\": {");
		output_escaped(out, value->name, TEXT_JSON);
		output_string(out, ": ");
		output_escaped(out, value->text, TEXT_JSON);
	}
	output_string(out, reader->values.count ? "}" : "");
}

void values_print_json_result(struct output *out, struct value_reader *reader,
			      const struct values *values)
{
	const struct value *result = values_read_result(reader, values);

	if (!result)
		return;
	output_string(out, ", \"retval\": ");
	output_escaped(out, result->text, TEXT_JSON);
	if (result->is_raised) {
		output_string(out, ", \"exception\": ");
		output_escaped(out, result->type, TEXT_JSON);
	}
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

void values_print_json_backtrace(struct output *out, const struct trace *trace,
				 const struct values *values)
{
	const char *before = ", \"backtrace\": [";
	size_t at = 0;

	for (const struct function *caller; (caller = values_read_caller(trace, values, &at));) {
		output_string(out, before);
		output_string(out, "{\"name\": ");
		output_escaped(out, caller->name, TEXT_JSON);
		output_string(out, ", \"module\": ");
		output_escaped(out, caller->module, TEXT_JSON);
		output_string(out, "}");
		before = ", ";
	}
	output_string(out, at ? "]" : "");
}
