/* For how long calls were suspended, in a walk that gives each of their runs as a frame. */
#pragma once

#include "utils/trace/filter.h"

/* A call that the filter shows, and that awaited or was in a greenlet that did not run. */
struct suspended_call {
	const struct thread *thread;
	uint32_t function;
	bool is_outermost; /* no call around it in its task is of the same group */
	bool is_whole;	   /* it began within the trace and the time range */

	/* In nanoseconds, as recorded, and within the time range. */
	uint64_t start;
	uint64_t elapsed; /* from its first entry to its last exit */
	uint64_t suspended;
};

/* A task, a coroutine or a greenlet that was still suspended when its thread ended. */
struct waiting_task {
	const struct thread *thread;
	const char *name;
	uint64_t since; /* in nanoseconds */
	uint64_t waited;
	number_array stack; /* functions, outermost first */
	uint64_t key;
};

struct suspensions {
	/* The caller sets these. `add` may be NULL; `groups` is by function, or NULL for a group
	 * each. */
	void (*add)(void *context, const struct suspended_call *call);
	void *context;
	const uint32_t *groups;

	ARRAY(struct waiting_task) waiting; /* the longest waits first, and no more than these */
	uint64_t waiting_count;
};

#define SUSPENSIONS_MAX_WAITING 10000u

/*
 * Reads the threads that have coroutines or greenlets. Finds nothing if some runs were dropped.
 */
void suspensions_find(struct suspensions *suspensions, struct trace *trace,
		      const struct filter *filter);
void suspensions_free(struct suspensions *suspensions);
