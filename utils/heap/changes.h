/* What happened to the chosen processes' heaps, from all their threads and logs, in time order. */
#pragma once

#include "utils/trace/heap.h"

enum change_kind {
	CHANGE_ALLOCATE,
	CHANGE_FREE,
	CHANGE_END,  /* the process's own code has ended */
	CHANGE_GONE, /* nothing more is known of the process */
};

struct change {
	uint64_t time;
	uint64_t block;
	uint64_t bytes;
	uint32_t process; /* an index in trace->processes */
	enum change_kind kind;
};

typedef ARRAY(struct change) change_array;

/*
 * Gives `take` the threads' changes, and among them `logged`, which is in time order. It stops if
 * that returns false. Damage becomes a gap of the trace. Returns whether no change was missed.
 */
bool changes_merge(struct trace *trace, const change_array *logged,
		   bool (*take)(void *context, const struct change *change), void *context);
