/* From a line of the C that Cython has written to the line of Cython source that it stands for. */
#pragma once

#include <time.h>

#include "utils/base/map.h"

struct source_line {
	const char *file;
	unsigned line;
};

/* From this line of C on. */
struct cython_marker {
	uint64_t start;
	struct source_line source;
};

typedef ARRAY(struct cython_marker) cython_marker_array;

/* The C files that have been read. Starts zeroed. */
struct cython_sources {
	MAP(cython_marker_array) markers; /* by path */
	struct intern paths;
};

/*
 * Cython quotes each statement in a comment before its C, so this needs the C file, as it was when
 * it was `built`. `folder` is where the compiler ran. Returns whether `*place` is now in Cython
 * source, as it may already be if Cython wrote #line directives.
 */
bool cython_source_find(struct cython_sources *sources, struct source_line *place,
			const char *folder, time_t built);

void cython_sources_free(struct cython_sources *sources);
