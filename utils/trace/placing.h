/*
 * Finds each wait of a thread its place between two of the thread's events. For cursor.c alone.
 *
 * Most waits lie between two events anyway. One that was only estimated may span many, and goes in
 * the first interval with room for it, or failing that in a call that has lasted long enough.
 */
#pragma once

#include "utils/trace/walk.h"

/* Starts zeroed but for the first six. */
struct placing {
	walk_wait_source *source;
	const void *context;
	const struct thread *thread;
	uint64_t threshold;
	uint64_t from;
	uint64_t to;

	struct walk_wait wait; /* the next, cut to the range; it starts at UINT64_MAX if none is */
	uint32_t flags;
	uint32_t next;
	uint64_t taken_until;
};

/* Moves on to the next wait that passes the filters on time, or at first to the first. */
void placing_advance(struct placing *placing);

/*
 * Whether the next wait goes between events at these two times, in a frame that began at `opened`.
 * If so, it makes the event, but for its depth and lane, and moves on.
 */
bool placing_take(struct placing *placing, uint64_t since, uint64_t until, uint64_t opened,
		  struct walk_event *event);
