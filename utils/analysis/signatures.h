/*
 * The distinct ways in which one function was called, for usage.h. A signature has the types of the
 * arguments as they were recorded. A form has only what the caller passed, as the caller wrote it,
 * with the dtypes and dimensions of arrays.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/trace/values.h"

/* The strings of this and of all below belong to a signature_reader's `strings`, and are any bytes.
 */
struct signature_argument {
	const char *name; /* the keyword, or as in replay's JSON */
	enum value_passed passed;
	const char *type;
	const char *detail; /* these two are as in struct value */
	int dimensions;
	string_array item_types; /* those seen in it when it was a short tuple or list */
};

struct call_signature {
	const char *text;   /* such as "(numpy.ndarray, axis=int)" */
	const char *symbol; /* of a form: its operator, such as "*=" or "[]", or NULL for a call by
			       name */
	ARRAY(struct signature_argument) arguments;
	uint64_t calls;
};

typedef ARRAY(struct call_signature) signature_array;

struct tally {
	const char *text;
	uint64_t calls;
};

typedef ARRAY(struct tally) tally_array;

struct signatures {
	signature_array recorded;
	signature_array forms;

	/* These two add up the forms, once they are sorted. */
	tally_array operators;
	tally_array keywords;
};

/* Starts zeroed but for `strings`. */
struct signature_reader {
	struct intern *strings;
	MAP(uint32_t) places; /* for each signature and form: 1 + its place in its list */
	struct value_reader values;
	struct value_reader extras;
	ARRAY(struct passed_value) passed;
	byte_array text;
};

/* Counts a call. `key` is the same address for all the calls that go in these `signatures`. */
void signatures_count(struct signature_reader *reader, struct signatures *signatures,
		      const void *key, const struct function *function,
		      const struct values *values);

/* Puts the most calls first. Nothing can be counted afterwards. */
void signatures_sort(struct signatures *signatures);

/* The operator that a special method stands for, such as "[]" for __getitem__, or NULL. */
const char *signatures_operator_of(const char *name);

static inline bool signatures_is_indexing(const char *symbol)
{
	return symbol && strstr(symbol, "[]");
}

void signatures_free(struct signatures *signatures);
void signature_reader_free(struct signature_reader *reader);
