/*
 * The heaps of a trace from record --memory: what became of each block, and how large each heap was
 * over time. utils/heap/load.h works this out, and walk_keep_heap() then charges it to frames.
 *
 * Only the processes that a filter has chosen count. Peaks, curves and `allocated` are those of its
 * time range. Times are a walk's, in nanoseconds.
 */
#pragma once

#include "utils/trace/heap_blocks.h"
#include "utils/trace/trace.h"

/* The function that is charged with what a thread allocates while it has no open frame. */
#define HEAP_OUTSIDE "<outside calls>"

/* It holds until the next. */
struct heap_point {
	uint64_t time;
	uint64_t bytes;
};

typedef ARRAY(struct heap_point) heap_point_array;

struct heap_figures {
	uint64_t allocated;
	uint64_t retained;
	struct heap_point peak;
};

/* Of one process image. One that has called exec retains nothing. */
struct process_heap {
	bool is_chosen;
	bool is_unfinished; /* not seen to end, so `end` is its last event */
	uint64_t end;	    /* when blocks count as retained */
	struct heap_figures figures;
	uint64_t resident_peak; /* over the whole run; 0 if that is not known */

	/* These two are thinned out, but keep their highs and lows. */
	heap_point_array curve;
	heap_point_array resident;

	struct heap_blocks retained;
	struct heap_blocks at_peak; /* of the chosen processes together */
};

struct heap {
	struct process_heap *processes; /* beside trace->processes */
	struct heap_figures figures;	/* of the chosen ones together */
	uint32_t outside;		/* the index of HEAP_OUTSIDE in trace->functions */
	uint64_t step;			/* smaller blocks are sampled; 1 if none is */
	bool lacks_frees;		/* events are lost, so freed blocks may seem live */
	bool has_range;	     /* frames are charged only with the blocks of a time range */
	uint64_t whole_from; /* --keep-last: earlier blocks never count as live; or 0 */
};

/* How many of the trace's recordings were made with --memory. */
size_t heap_count_recordings(const struct trace *trace);

static inline struct process_heap *heap_of(const struct trace *trace, const struct process *process)
{
	return &trace->heap->processes[process - trace->processes.items];
}

void heap_free(struct trace *trace);
