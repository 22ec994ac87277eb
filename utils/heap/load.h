/*
 * Reading a trace from record --memory.
 *
 *   load.c     chooses the processes, and reads what the logs say of them
 *   changes.c  merges their threads' allocations and frees by time
 *   ledger.c   finds the peak, and which blocks were live then and at the end
 *   curve.c    thins out the sizes over time
 */
#pragma once

#include "utils/trace/filter.h"
#include "utils/trace/heap.h"

/*
 * Sets trace->heap if the trace has memory, and adds the function HEAP_OUTSIDE. Call it once, after
 * filter_prepare(). Damage becomes a gap of the trace.
 */
void heap_load(struct trace *trace, const struct filter *filter);
