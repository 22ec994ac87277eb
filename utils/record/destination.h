/* Where `record -d` puts a trace: the placeholders in its path, and a folder for each rank. */
#pragma once

#include "utils/base/error.h"

struct destination {
	char *path;	 /* malloc'd */
	bool lacks_rank; /* the path has %r, and no launcher has given a rank */
};

/*
 * Expands %h, %p, %r and %%, and makes the folders above the data directory. `pid` is for %p. The
 * ranks of a job may all call this at once, on any hosts, and none waits for another.
 */
bool destination_prepare(struct destination *destination, const char *pattern, int pid,
			 struct error *error);
