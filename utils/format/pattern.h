/* A pattern on a function's name: a glob on all of it, or an extended regex on any part. */
#pragma once

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "utils/format/control.h"

struct pattern {
	const char *text; /* borrowed */
	unsigned mark;	  /* enum select_mark: what a match means */
	bool is_regex;
	regex_t regex;
};

/* On failure `problem`, if it has any size, says what is wrong with the expression. */
bool pattern_compile(struct pattern *pattern, const char *text, bool is_regex, unsigned mark,
		     char *problem, size_t size);
bool pattern_matches(const struct pattern *pattern, const char *name);
void pattern_free(struct pattern *pattern);

/* Whether a character needs a backslash before it to stand for itself. */
static inline bool pattern_is_special(char c, bool is_regex)
{
	return strchr(is_regex ? ".[]()*+?{}|^$\\" : "*?[\\", c);
}

/* The patterns of a recording. Returns a malloc'd array, or NULL if there are none. */
struct pattern *patterns_from_control(const struct control *control, size_t *count);

/* The marks of all the patterns that match. */
unsigned patterns_mark(const struct pattern *patterns, size_t count, const char *name);

/* The same for a function that may have a former name too (see name.h). `former` may be NULL. */
static inline unsigned patterns_mark_either(const struct pattern *patterns, size_t count,
					    const char *name, const char *former)
{
	return patterns_mark(patterns, count, name) |
	       (former ? patterns_mark(patterns, count, former) : 0);
}
