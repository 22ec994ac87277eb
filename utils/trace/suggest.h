/*
 * The names in a trace that are nearest to one that matched nothing, as the end of a message:
 *
 *	error_set(error, "no function matches '%s'%s", pattern,
 *		  suggest_function(trace, pattern, is_regex, SUGGEST_REPORT).text);
 */
#pragma once

#include "utils/base/nearest.h"
#include "utils/trace/trace.h"

#define SUGGEST_REPORT "; xtrace report lists their names"

/*
 * Gives "; did you mean 'a' or 'b'?", or `otherwise` if no name is near. It also gives that if the
 * pattern does match a function: the name is then right, and a filter has left its calls out.
 */
struct nearest_hint suggest_function(const struct trace *trace, const char *pattern, bool is_regex,
				     const char *otherwise);

/* The same for the exact name of a region, or "". */
struct nearest_hint suggest_region(const struct trace *trace, const char *name);

/* Whether the pattern matches the name or the former name of any function, called or not. */
bool suggest_has_match(const struct trace *trace, const char *text, bool is_regex);
