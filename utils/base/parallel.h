/* Spreading a loop over the cores. */
#pragma once

#include <stddef.h>

#define PARALLEL_MAX_THREADS 16u

/*
 * Calls `work` once for each index below `count`, in any order, and returns when all are done. The
 * calls are shared among this thread and one for each further core, if those can be started. A
 * thread takes `share` indexes at a time, which should be enough to be worth starting it for.
 */
void parallel_for(size_t count, size_t share, void (*work)(void *context, size_t index),
		  void *context);

/*
 * The same, an index at a time, on at most so many threads, which `worker` numbers from 0. After
 * `work`, each index is given to `finish`: in order, one at a time, and in any of the threads. The
 * work gets no further ahead of that than twice the number of threads.
 */
void parallel_in_order(size_t count, size_t threads,
		       void (*work)(void *context, size_t index, size_t worker),
		       void (*finish)(void *context, size_t index), void *context);
