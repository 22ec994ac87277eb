/* A function answers to its name, its public name and its former name; see utils/format/name.h. */
#pragma once

#include "utils/format/pattern.h"
#include "utils/trace/trace.h"

/* The marks of the patterns that match any of the three. */
static inline unsigned spellings_mark(const struct pattern *patterns, size_t count,
				      const struct function *function)
{
	return patterns_mark_either(patterns, count, function->name, function->former) |
	       (function->public_name ? patterns_mark(patterns, count, function->public_name) : 0);
}

/* Whether the text is exactly its name or its public name. */
static inline bool spellings_include(const struct function *function, const char *text)
{
	return strcmp(function->name, text) == 0 ||
	       (function->public_name && strcmp(function->public_name, text) == 0);
}
