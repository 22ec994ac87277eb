/*
 * An index of the rules' patterns. A pattern is a glob, as for fnmatch(), that matches a whole name
 * or what follows any dot in it. It also matches its own text, as `operator[]` must.
 *
 * A search follows all patterns at once, so those that begin otherwise than the name cost nothing.
 */
#pragma once

#include "utils/base/map.h"

/* Starts zeroed. */
struct globs {
	ARRAY(struct glob_node) nodes;
	uint32_t stars;			/* how many of those a * leads to */
	MAP(struct glob_class) classes; /* by their text, such as "[a-z]" */
};

#define GLOBS_NONE UINT32_MAX

/* Add patterns in the order of their values. Several may have one value, or one text. */
void globs_add(struct globs *globs, const char *pattern, uint32_t value);

/*
 * Replaces `values` with those of all the patterns that match the name or its alias, each once and
 * the smallest first. `alias` may be NULL.
 */
void globs_find(const struct globs *globs, const char *name, const char *alias,
		number_array *values);

/* The largest of those values, or GLOBS_NONE. */
uint32_t globs_find_last(const struct globs *globs, const char *name, const char *alias);

void globs_free(struct globs *globs);
