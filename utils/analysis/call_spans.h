/* The elapsed time of each call that was suspended, for a walk that gives its runs as frames. */
#pragma once

#include "utils/trace/filter.h"

struct call_span {
	uint32_t thread; /* an index in trace->threads */
	uint32_t function;
	uint64_t start;
	uint64_t elapsed; /* UINT64_MAX once it is taken */
};

struct call_spans {
	const struct trace *trace;
	bool are_known; /* not if the trace or the filter has dropped some runs */
	ARRAY(struct call_span) found;
};

/* Reads the threads that have coroutines or greenlets. */
void call_spans_find(struct call_spans *spans, struct trace *trace, const struct filter *filter);

/*
 * For a call whose first frame ends in a suspension. Leaves `*elapsed` as it is if the call did not
 * await, as when a generator has yielded. False if that is not known.
 */
bool call_spans_take(struct call_spans *spans, const struct thread *thread, uint32_t function,
		     uint64_t start, uint64_t *elapsed);

void call_spans_free(struct call_spans *spans);
