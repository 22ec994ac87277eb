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

/* The other names that a function answers to. Either may be NULL. */
struct aliases {
	const char *other; /* its former name, or the new one if it goes by the former */
	const char *public_name;
};

#define NO_ALIASES ((struct aliases){ 0 })

#define GLOBS_NONE UINT32_MAX

/* Add patterns in the order of their values. Several may have one value, or one text. */
void globs_add(struct globs *globs, const char *pattern, uint32_t value);

/*
 * Replaces `values` with those of all the patterns that match the name or an alias, each once and
 * the smallest first.
 */
void globs_find(const struct globs *globs, const char *name, struct aliases alias,
		number_array *values);

/* The largest of those values, or GLOBS_NONE. */
uint32_t globs_find_last(const struct globs *globs, const char *name, struct aliases alias);

void globs_free(struct globs *globs);
