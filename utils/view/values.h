/* Writing a call's recorded values. */
#pragma once

#include "utils/base/json.h"
#include "utils/trace/values.h"

/* As between a call's parentheses, for a terminal. */
void values_print_arguments(struct output *out, struct value_reader *reader,
			    const struct function *function, const struct values *values);

/* " = " and the result, or nothing, for a terminal. */
void values_print_result(struct output *out, struct value_reader *reader,
			 const struct values *values);

/* The members `args`, and `retval` and `exception`, if there are any. */
void values_print_json_arguments(struct json *json, struct value_reader *reader,
				 const struct function *function, const struct values *values);
void values_print_json_result(struct json *json, struct value_reader *reader,
			      const struct values *values);

/* The callers in a backtrace, for a terminal: " <- inner <- outer". */
void values_print_backtrace(struct output *out, const struct trace *trace,
			    const struct values *values);

/* The member `backtrace`, if there is one. */
void values_print_json_backtrace(struct json *json, const struct trace *trace,
				 const struct values *values);
