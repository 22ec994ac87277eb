/* A thread's waits on the timeline, and their tables: waits, waitTotals and waitReasons. */
#pragma once

#include "utils/analysis/shown_waits.h"
#include "utils/page/slices.h"
#include "utils/page/tables.h"

/* Starts zeroed. */
struct waiting {
	const struct waits *waits;
	const struct thread *thread;
	struct slices slices; /* on one level; a `function` is the index of a wait */
	uint64_t times[WAIT_STATES];
	uint64_t counts[WAIT_STATES];
};

/* Takes a walk's wait. */
void waiting_add(struct waiting *waiting, const struct waits *waits, const struct thread *thread,
		 const struct walk_event *event);

/* These add rows. `places` has 0 for each of the trace's threads, or 1 + the row of its track. */
void waiting_write(struct tables *tables, const struct waiting *waiting, size_t track,
		   const uint32_t *places);
void waiting_write_totals(struct tables *tables, const struct waiting *waiting, size_t track);

/* A whole table, with a row for each enum wait_reason. */
void waiting_write_reasons(struct tables *tables);
