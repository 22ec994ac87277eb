/*
 * Which of the chosen functions each await was inside, by the logical tree. Work that a coroutine
 * hands on and then awaits counts as inside it too. A mask has the bits of those functions.
 */
#pragma once

#include "utils/trace/trace.h"

struct masked_span {
	uint64_t time; /* an await's end, or the start of a run of awaited work */
	uint64_t end;
	uint64_t mask;
};

typedef ARRAY(struct masked_span) masked_span_array;

/* Both are in the order of `time`. */
struct thread_awaits {
	masked_span_array awaits;
	masked_span_array runs; /* with the mask of the await that they are for, if it has any */
};

/* By thread, and empty if the trace has no logical tree. `bits` is by function. */
struct thread_awaits *awaits_find(struct trace *trace, const uint64_t *bits);
void awaits_free(struct thread_awaits *awaits, const struct trace *trace);

/* The first await that ends between these times, or NULL. */
const struct masked_span *awaits_ending(const struct thread_awaits *thread, uint64_t from,
					uint64_t to);

/* The mask of the run that goes on just after this time, or 0. */
uint64_t awaits_running(const struct thread_awaits *thread, uint64_t time);
