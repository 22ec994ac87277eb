/*
 * Follows each block from its allocation to its free, in one pass, and fills in trace->heap. Its
 * memory follows the number of blocks that are live at once.
 */
#pragma once

#include "utils/heap/changes.h"

/* What the logs say of one process image. */
struct life {
	uint64_t start;
	uint64_t gone;
	uint64_t whole_from; /* see struct heap */
	bool has_end;	     /* `logged` has a CHANGE_END for it */
	bool is_replaced;    /* by exec */
	bool goes_on;	     /* after the recording */
};

/* `lives` is beside trace->processes. Each chosen process has a CHANGE_GONE in `logged`. */
void heap_ledger_keep(struct trace *trace, const struct life *lives, const change_array *logged,
		      uint64_t from, uint64_t to);
