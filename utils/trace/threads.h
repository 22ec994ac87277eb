/* Finds a trace's threads, and where the events of each one are: in chunks, then in its ring. */
#pragma once

#include "utils/trace/completeness.h"

/* `rings` holds the numbers of the ring files. */
void threads_load(struct trace *trace, const number_array *rings,
		  struct completeness *completeness);

/* Adds the gap for a thread whose events cannot all be read. */
void threads_note_loss(struct trace *trace, const struct thread *thread);
void threads_note_missing(struct trace *trace, uint64_t count);
