/* What was recorded with a call, and how it reads. */
#pragma once

#include "utils/trace/trace.h"

/* As in the trace. The result is there only once the frame has ended. */
struct values {
	byte_array arguments;
	byte_array result;
	byte_array backtrace;
};

void values_free(struct values *values);

enum value_passing {
	VALUE_BY_POSITION, /* its name is arg1, arg2 and so on */
	VALUE_AS_SELF,
	VALUE_BY_NAME, /* a keyword, or the name of a parameter */
};

/* The strings are any bytes, so escape them. */
struct value {
	const char *name;
	const char *text;
	const char *type; /* "" if it is not known */
	enum value_passing passing;
	bool is_raised; /* then `type` is the exception's */
};

/* Decodes values. Starts zeroed. Each call replaces what the one before gave. */
struct value_reader {
	ARRAY(struct value) values;
	byte_array strings;
};

/* These leave them in `reader->values`. The second returns the only one, or NULL. */
void values_read_arguments(struct value_reader *reader, const struct function *function,
			   const struct values *values);
const struct value *values_read_result(struct value_reader *reader, const struct values *values);

/*
 * The next caller in a backtrace, innermost first, or NULL. `*at` starts at 0. Frames that were cut
 * off are one unknown function.
 */
const struct function *values_read_caller(const struct trace *trace, const struct values *values,
					  size_t *at);

void value_reader_free(struct value_reader *reader);
