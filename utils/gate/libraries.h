/* The versions of the libraries that a side has called. */
#pragma once

#include "utils/gate/comparison.h"

/* Finds or adds the library, gives it this version on the side, and returns its index. */
uint32_t libraries_note(struct comparison *comparison, enum side side, const char *module,
			const char *name, const char *version);

/* After collect_run() of the same tree: notes the libraries that have an edge, where it can be
 * sure. */
void libraries_collect(struct comparison *comparison, enum side side, const struct trace *trace,
		       const struct tree *tree);

/* The library that a function of the comparison is in, or NULL if no side knows its version. */
const struct compared_library *libraries_find(const struct comparison *comparison,
					      const struct compared_function *function);
