/* One HTML page that shows a trace, needs nothing else, and is of a size that can be sent. */
#pragma once

#include "utils/base/output.h"
#include "utils/trace/filter.h"
#include "utils/trace/heap_sums.h"

#define PAGE_MAX_SIZE 20000000u

struct page_options {
	const struct filter *filter;
	const char *words;		   /* the options as they were given, for the reader */
	const string_array *reading_words; /* those that choose what to read; see summary.h */
	bool no_source;
	bool no_values;
	bool no_waits;
	enum weight weight; /* with which the flame graphs begin */
	uint64_t max_size;  /* in bytes, or 0 for PAGE_MAX_SIZE. More adds no detail. */
};

struct page_result {
	uint64_t size;
	size_t sources; /* the number of functions whose source it holds */
	size_t valued_calls;
};

/* `before` is a trace to compare with, or NULL. Writes nothing if no page fits in the size. */
bool page_write(struct output *out, struct trace *trace, struct trace *before,
		const struct page_options *options, struct page_result *result,
		struct error *error);
