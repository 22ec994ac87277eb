/*
 * A walk on all cores, for a consumer that adds frames up. The trace is cut into parts, between
 * threads and within them. Each part gets a sum of its own, and the sums are merged in order. The
 * result is exactly that of one WALK_BY_THREAD, wherever the cuts are.
 *
 * Each sum is given balanced events, with all the callers of each frame. So a frame that crosses a
 * cut shows in several sums. Only its exit in the whole has its figures. Its other exits have
 * WALK_ELSEWHERE and WALK_CUT_START, and durations of 0, and its other entries may be too late.
 * Such an exit also has WALK_CUT_END if the frame goes on after the part.
 */
#pragma once

#include "utils/trace/walk.h"

/* Several threads call these at once, but never two with the same sum. */
struct parts_consumer {
	void *(*new_sum)(const void *context);
	void (*add)(void *sum, const struct walk_batch *batch);
	void (*merge)(void *whole, const void *sum); /* the whole may have open frames */
	size_t (*count_items)(const void *sum);	     /* its rows or nodes, for a limit on memory */
	void (*free_sum)(void *sum);
	const void *context;
	size_t frame_size; /* as for walk_keep_frames() */
};

/* Adds the trace to the sum `whole`, and any damage that it meets to the trace's gaps. */
void parts_add_up(struct trace *trace, const struct filter *filter,
		  const struct parts_consumer *consumer, void *whole);
