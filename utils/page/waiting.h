/* A thread's waits on the timeline, and their tables: waits, waitTotals and waitReasons. */
#pragma once

#include "utils/analysis/shown_waits.h"
#include "utils/page/tables.h"

struct waiting;

/* Takes a walk's wait. It makes `*waiting` if that is NULL. */
void waiting_add(struct waiting **waiting, const struct waits *waits, const struct thread *thread,
		 const struct walk_event *event);

/* As slices_merge() does. Returns how many are left. */
size_t waiting_merge(struct waiting *waiting, unsigned shift);

/* These add rows. `places` has 0 for each of the trace's threads, or 1 + the row of its track. */
void waiting_write(struct tables *tables, const struct waiting *waiting, size_t track,
		   const uint32_t *places);
void waiting_write_totals(struct tables *tables, const struct waiting *waiting, size_t track);

/* A whole table, with a row for each enum wait_reason. */
void waiting_write_reasons(struct tables *tables);

void waiting_free(struct waiting *waiting);
