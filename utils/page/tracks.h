/* The threads and lanes that a walk meets, with exact figures for each. */
#pragma once

#include "utils/page/packing.h"

/* In place of a lane's number: with this bit, that of a spare row; see packing.h. */
#define TRACKS_SPARE (1u << 31)

/*
 * A thread, or a lane as one thread runs it. A thread's frames include those of its lanes. The
 * logical tree has spare rows in place of lanes, and each of its frames is in one track alone.
 */
struct track {
	const struct thread *thread;
	const struct lane *lane; /* NULL for a thread */
	uint32_t spare;		 /* the number of a spare row, or 0 */
	uint64_t first;
	uint64_t last;
	uint64_t running; /* the recorded time of its outermost frames */
	uint64_t entered; /* when the latest of those began */
	uint64_t frames;
	uint32_t levels;
	uint32_t open;
};

/* Starts zeroed. A thread comes before its lanes. */
struct tracks {
	ARRAY(struct track) list;
	struct intern keys;
	bool is_logical; /* the caller sets this */
	struct packing packing;

	/* The answers to the latest questions, as most events repeat them. */
	struct {
		const struct thread *thread;
		uint32_t lane;
		uint32_t track;
	} recent[2];
};

/* The index of a thread's track, or with a walk_event's `lane` that of the lane. Adds if new. */
uint32_t tracks_find(struct tracks *tracks, const struct trace *trace, const struct thread *thread,
		     uint32_t lane);

/* The lane or the spare row that an event is in, for tracks_find(). Call once for each event. */
static inline uint32_t tracks_lane_of(struct tracks *tracks, const struct walk_batch *batch,
				      const struct walk_event *event)
{
	if (!tracks->is_logical)
		return event->lane;

	uint32_t spare = packing_place(&tracks->packing, batch->thread, event);

	return spare ? TRACKS_SPARE | spare : 0;
}

/* Whether the thread's own track has the events of that lane. */
static inline bool tracks_repeat(const struct tracks *tracks, uint32_t lane)
{
	return !lane || !tracks->is_logical;
}

/* Call before another walk. */
static inline void tracks_rewind(struct tracks *tracks)
{
	tracks->packing.thread = NULL;
}

void tracks_add(struct tracks *tracks, const struct trace *trace, const struct walk_batch *batch);
void tracks_free(struct tracks *tracks);
