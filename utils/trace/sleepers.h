/*
 * A **sleeper** is a thread that had no event when the recording was resumed, so the
 * recorder has put its frames in the header. It is read as one more thread of the same actor. That
 * has only those frames, as inherited, until the real thread's next event or the next pause.
 */
#pragma once

#include "utils/trace/trace.h"

/* Starts zeroed. */
struct sleepers {
	ARRAY(struct sleeper) all;
	size_t first_awaited; /* those before it have met a pause */
	struct intern keys;   /* of processes and tids */
	number_array latest;  /* by key: 1 + the index of its latest sleeper */
	uint64_t clock;	      /* the header's last reading, in ticks */
};

/* Any record of the header. */
void sleepers_take(struct sleepers *sleepers, struct trace *trace, const struct log_record *record);

/* Adds them to trace->threads, once the real threads and the ends that processes logged are there.
 */
void sleepers_add_threads(struct sleepers *sleepers, struct trace *trace);

void sleepers_free(struct sleepers *sleepers);
