/*
 * A trace as tracks of nested slices, for the formats that keep every call.
 *
 * Each thread has a track, and so has each lane that runs in it. A lane's calls are on its own
 * track, with a slice for each time that it was suspended between them. On the thread's track, a
 * slice with the lane's name stands for each of its runs. A wait is a slice inside the call that
 * waited, and an arrow leads from the moment that another thread let it go on to the slice's end.
 * A stretch of the runtime's own work is a slice inside the call that it held up.
 *
 * In the logical tree, all work that is handed on has a lane, whose track is with its host's
 * thread. Its calls are whole, and the thread's track has no slices for them.
 */
#pragma once

#include "utils/analysis/shown_waits.h"
#include "utils/export/export.h"
#include "utils/trace/heap.h"

struct timeline_track {
	uint32_t number; /* from 0, in the order that they begin */
	const char *name;
	const struct thread *thread;
	const struct lane *lane; /* or NULL for the thread's own */

	int32_t tid; /* the thread's, or one that no thread can have if that would be confused */
	bool begins_process;
	const char *process_name; /* of the last program that ran in its process */
	bool is_estimated;	  /* its times come from samples */
};

/* Viewers show no notes about a whole file, so the names of tracks end in this where it applies. */
#define TIMELINE_ESTIMATED " [times estimated]"

/* A name for the track's process that tells it from others with its pid. Malloc'd. */
char *timeline_process_title(const struct timeline_track *track);

/* What a slice is of. They are numbered with the trace's functions first. */
struct timeline_frame {
	const char *name;
	const char *category; /* a function's kind, or task, greenlet or suspended */
	const char *file;     /* of a lane: where it was created */
	uint32_t line;
};

size_t timeline_frame_count(const struct trace *trace);
struct timeline_frame timeline_frame(const struct trace *trace, uint32_t index);

/*
 * For a writer's cache of what it has made of frames. Each function has a slot of its own. Lanes
 * share theirs, so that the cache forgets those that have not run for a while.
 */
#define TIMELINE_LANE_SLOTS 4096u

size_t timeline_slot_count(const struct trace *trace);

static inline size_t timeline_slot(const struct trace *trace, uint32_t index)
{
	size_t first_lane = trace->functions.count + 1;

	return index < first_lane ? index : first_lane + (index - first_lane) % TIMELINE_LANE_SLOTS;
}

/* The names of the flags that an entry or an exit can have, ending with a flag of 0. */
extern const struct timeline_flag {
	uint32_t flag;
	const char *name;
} timeline_flags[];

#define TIMELINE_WAIT_CATEGORY "wait"
#define TIMELINE_WAKE_CATEGORY "wake"

struct timeline_wait {
	struct shown_wait shown;
	const char *name;
	uint64_t start;
	uint64_t end;
	uint64_t off;
	uint32_t flags; /* among timeline_flags */
	uint64_t arrow; /* the number of the one that ends here, or 0 */
};

/* What to call the instants at an arrow's two ends. */
#define TIMELINE_WAKES "wakes"
#define TIMELINE_WOKEN "woken"

/*
 * A thread comes whole before the next, and starts with its own track. Each track's events are
 * balanced and in time order. An exit has WALK_EXIT among its flags. The starts of arrows come
 * last. A `track` is valid only during the call.
 */
struct timeline_writer {
	void (*begin_track)(void *context, const struct timeline_track *track);
	void (*edge)(void *context, const struct timeline_track *track, uint64_t time,
		     uint32_t frame, uint32_t flags);
	void (*mark)(void *context, const struct timeline_track *track, uint64_t time,
		     const char *text);
	void (*stretch)(void *context, const struct timeline_track *track, uint64_t start,
			uint64_t end);

	/*
	 * If set, this is called in place of `edge` for an event that has values. `reader` holds at
	 * least one: the arguments of an entry, or the result of an exit.
	 */
	void (*valued_edge)(void *context, const struct timeline_track *track, uint64_t time,
			    uint32_t frame, uint32_t flags, const struct value_reader *reader);

	/* Both or neither. */
	void (*wait)(void *context, const struct timeline_track *track,
		     const struct timeline_wait *wait);
	void (*start_arrow)(void *context, const struct timeline_track *track, uint64_t time,
			    uint64_t arrow);

	/* Optional. A size of the track's process: 0 its heap, 1 its resident size. Exec repeats
	 * it. */
	void (*curve)(void *context, const struct timeline_track *track, unsigned number,
		      const char *name, const heap_point_array *points);
};

void timeline_write(struct export_job *job, const struct timeline_writer *writer, void *context);
