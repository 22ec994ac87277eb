/*
 * Follows one thread's words as they are drained, and finds the calls that triggers match.
 *
 * A coroutine's call, a region or a call in a greenlet has a frame for each of its runs. The
 * watcher joins those as the readers' stitcher does, but it keeps only the calls that can matter to
 * a trigger, and so needs memory only for those that are under way.
 */
#pragma once

#include "utils/record/verdicts.h"

/* A frame that belongs to a subject. One frame may belong to several, outermost first. */
struct subject_run {
	uint64_t position;	 /* the number of its entry in the ring */
	struct subject *subject; /* a reference */

	/* An exception that is thrown into a task resumes a frame without those around it. */
	bool is_of_callee;

	/* It may have other runs that are outside the frames around this one. */
	bool stands_apart;
};

typedef ARRAY(struct subject_run) subject_run_array;

struct watcher;

/* Each run is added to `runs`, whose owner releases its subject. */
struct watcher *watcher_new(struct triggers *triggers, uint32_t process, int32_t tid,
			    subject_run_array *runs);

/* Call watcher_end() first. */
void watcher_free(struct watcher *watcher);

/* Takes the thread's next words. */
void watcher_take(struct watcher *watcher, const uint64_t *words, size_t count);

/* The thread's calls will not be seen to end. They were still under way at these ticks. */
void watcher_end(struct watcher *watcher, uint64_t ticks);

/* All runs that begin before this word have been added. */
uint64_t watcher_position(const struct watcher *watcher);

/* The time of its latest entry or exit. */
uint64_t watcher_ticks(const struct watcher *watcher);

/* Calls for a snapshot if a call that began before these ticks is too slow already. */
void watcher_find_overdue(struct watcher *watcher, uint64_t before);
