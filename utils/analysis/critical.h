/*
 * The critical path as a short list of call paths. Threads may hand over to each other a million
 * times, so a call path is listed once, with all its time, and a slight one counts as its caller.
 */
#pragma once

#include "utils/analysis/states.h"
#include "utils/analysis/tree.h"

struct critical_step {
	uint32_t node;	 /* in the tree; TREE_ROOT for the time in no call that is shown */
	uint32_t thread; /* the first to have it */
	bool is_shared;	 /* others have it too */
	uint64_t start;
	uint64_t end;
	struct state_times times;
};

struct critical {
	struct tree tree;
	ARRAY(struct critical_step) steps; /* by start */
	uint64_t length;
	uint64_t handovers;
};

void critical_collect(struct critical *critical, const struct waits *waits,
		      const struct filter *filter);
void critical_free(struct critical *critical);
