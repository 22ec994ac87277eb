/* The threads and lanes that a walk meets, with exact figures for each. */
#pragma once

#include "utils/trace/walk.h"

/* A thread, or a lane as one thread runs it. A thread's frames include those of its lanes. */
struct track {
	const struct thread *thread;
	const struct lane *lane; /* NULL for a thread */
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

void tracks_add(struct tracks *tracks, const struct trace *trace, const struct walk_batch *batch);
void tracks_free(struct tracks *tracks);
