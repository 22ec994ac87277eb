/* The frames of one track of the timeline, which can be merged again and again to save room. */
#pragma once

#include "utils/trace/walk.h"

#define SLICES_MAX_LEVELS 1000u

/* These take the bits of two walk flags that slices have no use for. */
enum slice_flag {
	SLICE_IDLE = WALK_EXIT,	      /* all its time is spent waiting for work */
	SLICE_FIRST_IDLE = WALK_LEAF, /* and its caller's is not */
};

/* One frame, or several neighbours inside the same slice. */
struct slice {
	uint64_t start;
	uint64_t end;
	uint64_t busy;	   /* the sum of their durations */
	uint64_t longest;  /* the greatest of them */
	uint64_t frames;   /* their number, or 0 while the frame is open */
	uint64_t resumes;  /* how many of them go on with an earlier call */
	uint32_t function; /* of the longest */
	uint16_t level;
	uint16_t flags; /* enum walk_flag, of a frame that is alone, and enum slice_flag */
};

/* Starts zeroed, but for the first. */
struct slices {
	uint32_t most_levels;	  /* at most SLICES_MAX_LEVELS */
	ARRAY(struct slice) list; /* by start; a slice comes before those inside it */
	number_array open;	  /* indexes in the list, by level */
	uint64_t too_deep;	  /* open frames that have no slice */
};

/* Takes an entry, or an exit with its enum slice_flag. True if the list grew. */
bool slices_add(struct slices *slices, const struct walk_event *event, unsigned flags);

/* The same for a stretch of the tracer's, which gets a slice only inside a frame. */
bool slices_add_stretch(struct slices *slices, const struct walk_event *event);

/*
 * Merges frames shorter than 2^shift nanoseconds that start in the same span of that length. A
 * stretch of the tracer's that is so short is dropped, as it would pass for a call.
 */
void slices_merge(struct slices *slices, unsigned shift);

void slices_free(struct slices *slices);
