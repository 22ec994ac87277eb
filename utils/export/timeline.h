/*
 * A trace as tracks of nested slices, for the formats that keep every call.
 *
 * Each thread has a track, and so has each lane that runs in it. A lane's calls are on its own
 * track, with a slice for each time that it was suspended between them. On the thread's track, a
 * slice with the lane's name stands for each of its runs.
 */
#pragma once

#include "utils/export/export.h"

struct timeline_track {
	uint32_t number; /* from 0, in the order that they begin */
	const char *name;
	const struct task *task;
	const struct lane *lane; /* or NULL for the thread's own */

	int32_t tid; /* the thread's, or one that no thread can have if that would be confused */
	bool begins_process;
	const char *process_name; /* of the last program that ran under its pid */
};

/* What a slice is of. They are numbered with the trace's functions first. */
struct timeline_frame {
	const char *name;
	const char *category; /* a function's kind, or task, greenlet or suspended */
	const char *file;     /* of a lane: where it was created */
	uint32_t line;
};

size_t timeline_frame_count(const struct trace *trace);
struct timeline_frame timeline_frame(const struct trace *trace, uint32_t index);

/* The names of the flags that an entry or an exit can have, ending with a flag of 0. */
extern const struct timeline_flag {
	uint32_t flag;
	const char *name;
} timeline_flags[];

/* Of an entry, its arguments. Of an exit, its result. There is at least one. */
struct timeline_values {
	const struct value *items;
	size_t count;
};

/*
 * A thread comes whole before the next, and starts with its own track. Each track's events are
 * balanced and in time order. An exit has WALK_EXIT among its flags.
 */
struct timeline_writer {
	void (*begin_track)(void *context, const struct timeline_track *track);
	void (*edge)(void *context, const struct timeline_track *track, uint64_t time,
		     uint32_t frame, uint32_t flags);
	void (*mark)(void *context, const struct timeline_track *track, uint64_t time,
		     const char *text);

	/* If set, it is called in place of `edge` for an event that has values. */
	void (*valued_edge)(void *context, const struct timeline_track *track, uint64_t time,
			    uint32_t frame, uint32_t flags, const struct timeline_values *values);
};

void timeline_write(struct export_job *job, const struct timeline_writer *writer, void *context);
