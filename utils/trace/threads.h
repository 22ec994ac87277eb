/* Finds a trace's threads, and where the events of each one are: in chunks, then in its ring. */
#pragma once

#include "utils/trace/completeness.h"

/* Fills in trace->threads. */
void threads_load(struct trace *trace, struct completeness *completeness);

/* Puts them in the order of their first events, and sets the recording's origin. */
void threads_sort(struct trace *trace);

/* Adds the gap for a thread whose events cannot all be read. */
void threads_note_loss(struct gaps *gaps, const struct trace *trace, const struct thread *thread);

/* Adds the gap for `count` threads of which nothing was found. */
void threads_note_missing(struct trace *trace, uint64_t count);
