/* The structures of Arrow's C data and C stream interfaces, whose layout is fixed. */
#pragma once

#include <stdint.h>

#define ARROW_NULLABLE 2

/* In each of these, a `release` of NULL marks one that is released, or moved away. */

struct arrow_schema {
	const char *format;
	const char *name;
	const char *metadata;
	int64_t flags;
	int64_t child_count;
	struct arrow_schema **children;
	struct arrow_schema *dictionary;
	void (*release)(struct arrow_schema *);
	void *owned;
};

struct arrow_array {
	int64_t length;
	int64_t null_count;
	int64_t offset;
	int64_t buffer_count;
	int64_t child_count;
	const void **buffers;
	struct arrow_array **children;
	struct arrow_array *dictionary;
	void (*release)(struct arrow_array *);
	void *owned;
};

/* The first two return 0 or an errno. */
struct arrow_stream {
	int (*get_schema)(struct arrow_stream *, struct arrow_schema *);
	int (*get_next)(struct arrow_stream *, struct arrow_array *);
	const char *(*get_last_error)(struct arrow_stream *);
	void (*release)(struct arrow_stream *);
	void *owned;
};
