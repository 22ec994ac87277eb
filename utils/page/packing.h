/*
 * Gives the frames of the logical tree rows in which none overlap. A frame goes below its caller if
 * there is room. Concurrent work goes, with all that it calls, to the first spare row that is free.
 */
#pragma once

#include "utils/trace/walk.h"

struct packed_row {
	ARRAY(uint64_t) free_from; /* a time for each level */
	uint32_t open;		   /* frames */
};

/* Starts zeroed. */
struct packing {
	const struct thread *thread;
	ARRAY(struct packed_row) rows;
	number_array stack; /* the row of each open frame */
};

/* Takes each event of a walk by thread. Returns 0 for the thread's own row, or a spare's number. */
uint32_t packing_place(struct packing *packing, const struct thread *thread,
		       const struct walk_event *event);

void packing_free(struct packing *packing);
