/* Spreading a loop over the cores. */
#pragma once

#include <stddef.h>

/*
 * Calls `work` once for each index below `count`, in any order, and returns when all are done. The
 * calls are shared among this thread and one for each further core, if those can be started. A
 * thread takes `share` indexes at a time, which should be enough to be worth starting it for.
 */
void parallel_for(size_t count, size_t share, void (*work)(void *context, size_t index),
		  void *context);
