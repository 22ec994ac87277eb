/*
 * "Did you mean …?", for a name or a pattern that has matched nothing. It sees through typos, wrong
 * case, a missing or wrong prefix, and a part of a name. For the functions of a trace, call
 * suggest_function() in utils/trace/suggest.h.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NEAREST_OPENING "; did you mean "
#define NEAREST_SHOWN 3
#define NEAREST_LONGEST 200 /* a longer name is never suggested */

struct nearest_name {
	char text[NEAREST_LONGEST + 1];
	unsigned cost;
	unsigned rank; /* among those of equal cost */
};

/* It owns no memory, and copies what it keeps. */
struct nearest {
	char wanted[NEAREST_LONGEST + 1];	     /* in lower case; * is its only wildcard */
	struct nearest_name best[NEAREST_SHOWN + 1]; /* the last is room for a newcomer */
	size_t count;
};

struct nearest_hint {
	char text[NEAREST_SHOWN * (NEAREST_LONGEST + 8) + 32];
};

struct nearest nearest_new(const char *pattern, bool is_regex);

/* Of two names that are equally near, a favoured one comes first. A name may be offered again. */
void nearest_offer(struct nearest *nearest, const char *name, bool is_favoured);

/* The end of a message: "; did you mean 'a', 'b' or 'c'?", or `otherwise` if no name is near. */
struct nearest_hint nearest_hint(const struct nearest *nearest, const char *otherwise);
