/*
 * How far a long command has got, on one line of standard error. It appears only on a terminal,
 * once the command has taken a while, and leaves nothing behind.
 */
#pragma once

#include "utils/base/output.h"

struct progress {
	bool is_wanted;
	bool is_shown;
	uint64_t start; /* in milliseconds */
	uint64_t due;
};

/* Unless `out` is a file, its reader may use the terminal too, so its first write ends the show. */
void progress_start(struct progress *progress, struct output *out);

/*
 * These take a struct progress. An update costs a clock reading, so make one for thousands of
 * events. One with nothing left to do erases the line, until the next.
 */
void progress_update(void *context, uint64_t done, uint64_t total);
void progress_end(void *context);
