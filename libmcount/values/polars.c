/*
 * polars' frames and series are Rust structures, whose fields the compiler may put in any order.
 * So a length is believed only if the parts below it give the same.
 */
#include <string.h>

#include "libmcount/cpython/name.h"
#include "libmcount/values/extent.h"

/* A Vec. */
struct vector {
	uint64_t capacity;
	uint64_t items;
	uint64_t count;
};

/* A Box or an Arc of a trait. The second word of its table is the size of the data. */
struct boxed {
	uint64_t data;
	uint64_t table;
};

/* A ChunkedArray. Its chunks are boxed Arrow arrays, all of one type. */
struct chunked {
	struct vector chunks;
	uint64_t field;
	uint64_t length;
	uint64_t nulls;
};

struct data_frame {
	struct vector columns;
	uint64_t height;
};

#define WORDS(type) (sizeof(type) / sizeof(uint64_t))

#define ARC_COUNTS 2 /* the words before an Arc's data */
#define MAX_BOXED_WORDS 32
#define MAX_CHUNKS 1024

/* A column is a tag and a series, or else a scalar with a length among these words. */
#define COLUMN_WORDS 16
#define COLUMN_ALIGNMENT 16

/* Returns the words of the data, which has `*count` of them after the first `skipped`, or NULL. */
static const uint64_t *open_box(const struct boxed *box, size_t skipped, size_t *count)
{
	const uint64_t *table = box ? extent_words(box->table, 2) : NULL;

	*count = table ? table[1] / sizeof(uint64_t) : 0;
	return *count && *count <= MAX_BOXED_WORDS
		       ? extent_words(box->data + skipped * sizeof(uint64_t), *count)
		       : NULL;
}

/* Whether some field of the chunks adds up to the length. That of a list's offsets is one more. */
static bool has_its_length(const struct chunked *array)
{
	const struct vector *chunks = &array->chunks;
	uint64_t sums[MAX_BOXED_WORDS] = { 0 };
	size_t count = 0;

	if (chunks->count > chunks->capacity || chunks->count > MAX_CHUNKS ||
	    array->nulls > array->length || !extent_words(array->field, 1))
		return false;
	for (size_t i = 0; i < chunks->count; i++) {
		const void *box =
			extent_words(chunks->items + i * sizeof(struct boxed), WORDS(struct boxed));
		const uint64_t *words = open_box(box, 0, &count);

		if (!words)
			return false;
		for (size_t j = 0; j < count; j++)
			sums[j] += words[j];
	}
	for (size_t i = 0; i < count; i++)
		if (sums[i] == array->length || sums[i] == array->length + chunks->count)
			return true;
	return false;
}

/* A date's or a category's array comes after its dtype. */
static bool read_series(const void *box, uint64_t *length)
{
	size_t count;
	const uint64_t *words = open_box(box, ARC_COUNTS, &count);

	for (size_t i = 0; words && i + WORDS(struct chunked) <= count; i++) {
		const struct chunked *array = (const void *)&words[i];

		if (has_its_length(array)) {
			*length = array->length;
			return true;
		}
	}
	return false;
}

static bool has_its_height(const struct data_frame *frame)
{
	const struct vector *columns = &frame->columns;
	const uint64_t *first = columns->count && columns->count <= columns->capacity
					? extent_words(columns->items, COLUMN_WORDS)
					: NULL;
	uint64_t length;

	/* A Vec that has never allocated points at its items' alignment. */
	if (!first)
		return columns->items == COLUMN_ALIGNMENT && !columns->capacity &&
		       !columns->count && !frame->height;
	if (read_series(first + 1, &length))
		return length == frame->height;
	return frame->height && first[COLUMN_WORDS - 1] == frame->height;
}

bool extent_of_polars(PyObject *inner, struct extent *extent)
{
	const char *name = names_last(type_name(python_type(inner)));
	size_t count;
	const uint64_t *fields = extent_fields(inner, &count);

	/* Later releases begin with a lock. While that is held, the rest may be changing. */
	for (size_t at = 0; at < 2 && at < count && !(at && fields[0]); at++) {
		const struct data_frame *frame = (const void *)&fields[at];

		if (strcmp(name, "PySeries") == 0 && at + WORDS(struct boxed) <= count &&
		    read_series(&fields[at], &extent->sizes[0])) {
			extent->count = 1;
			return true;
		}
		if (strcmp(name, "PyDataFrame") == 0 && at + WORDS(struct data_frame) <= count &&
		    has_its_height(frame)) {
			*extent = (struct extent){ "", 2, { frame->height, frame->columns.count } };
			return true;
		}
	}
	return false;
}
