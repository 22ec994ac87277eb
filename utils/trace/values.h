/* What was recorded with a call, and how it reads. */
#pragma once

#include "utils/format/value.h"
#include "utils/trace/heap_sums.h"
#include "utils/trace/trace.h"

/* As in the trace. The result is there only once the frame has ended. */
struct values {
	const struct recording *recording; /* which has the ids in a backtrace */
	byte_array arguments;
	byte_array result;
	byte_array backtrace;

	/*
	 * After walk_keep_lines(), in a frame that began before the time range: how far it had got.
	 */
	uint32_t line;
	uint64_t generator;

	struct heap_counts heap; /* see walk_keep_heap() */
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
	bool is_raised;		/* then `type` is the exception's */
	bool is_cut;		/* some text in it lacks its end */
	const char *item_types; /* of a short tuple or list: each one, followed by a newline */

	const char *detail;	/* an array's dtype, the name of a type or a dtype, or "" */
	int dimensions;		/* of an array or a table; else -1 */
	const char *form;	/* the type with those, such as "numpy.ndarray<float64, 2d>" */
	const char *item_forms; /* of a short tuple or list, separated by commas */

	/* VALUE_OBJECT for an instance of a subclass, whatever it holds. */
	enum value_tag tag;

	/* Of VALUE_STR: its characters as they are. These point into the recorded bytes. */
	const char *raw;
	size_t raw_size;
};

/* What follows a call's arguments. It points into the recorded bytes. */
struct value_manner {
	enum value_tag tag; /* VALUE_BY_OPERATOR, VALUE_AS_PASSED or 0 */
	const char *text;
	size_t size;
	byte_array rest;
};

/* Decodes values. Starts zeroed. Each call replaces what the one before gave. */
struct value_reader {
	ARRAY(struct value) values;
	struct value_manner manner;
	byte_array strings;
	byte_array item_types;
	byte_array item_forms;
};

/* Decodes any values into `reader->values`. `names` has those of the first, each on a line. */
void values_read(struct value_reader *reader, const byte_array *bytes, const char *names);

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
