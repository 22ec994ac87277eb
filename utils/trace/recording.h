/*
 * One data directory of a trace. Most traces have one, and join.h makes a trace of several. Ids and
 * ticks mean something only in their own recording, which each thread and process points to.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "utils/format/overhead.h"

/* Indexes of the functions that every trace has. */
enum {
	FUNCTION_UNKNOWN,
	FUNCTION_IMPORT
};

/* What recording added, in picoseconds, as measured where it was done. 0 if that is not known. */
struct tracer_costs {
	uint64_t python; /* to a call, entry and exit */
	uint64_t native; /* likewise; a builtin's too */
	uint64_t sync;	 /* to each SYNC_ACQUIRE, SYNC_GIL_TAKE and the like */
	bool are_timed;	 /* on the program's Python; else they are the least that they can be */
};

/* The threads' paces, each times the number of events that it holds for. */
struct pace_sums {
	double work;
	double clock;
	double events;
};

/* Its strings belong to the trace. */
struct recording {
	const char *directory;
	const char *run_folder;
	int events_fd;	 /* -1 if the file is missing, or if it is shelved */
	bool is_shelved; /* its readers open the events file themselves, to spare descriptors */
	uint32_t index;	 /* in trace->recordings */

	/* What the trace adds to the numbers that the files give to these. */
	uint32_t process_base;
	uint32_t thread_base;

	const char *host;
	uint32_t clock;	      /* enum clock_source */
	uint64_t realtime;    /* of the start, in nanoseconds since 1970 */
	uint64_t clock_error; /* by how much that may be wrong, or 0 if that is not known */
	uint64_t start;	      /* the ticks at which recording began */
	uint64_t origin;      /* those of its first event */
	uint64_t end;	      /* those at which the recorder saw the launched process end, or 0 */
	uint64_t delay;	      /* nanoseconds from the trace's first event to its own */
	uint64_t tick_scale;  /* nanoseconds per tick, times 2^32 */

	/* With --sample: its period, and the size of its file at the end. Else 0. */
	uint64_t stack_period;
	uint64_t stack_samples_size;

	/* With --memory, as LOG_HEAP gives them. Else 0. */
	uint64_t heap_step;
	uint64_t heap_whole_from;

	int32_t weights[COST_WEIGHED];
	struct tracer_costs costs;
	struct pace first_pace; /* of any thread; it serves for one whose own is not known yet */
	struct pace_sums pace_sums;

	uint32_t *function_of_id; /* a function has an id in each process that named it */
	uint32_t *site_of_id;	  /* likewise, or NULL if there are no sites */
	size_t id_count;
	size_t ids_before; /* how many the trace's earlier recordings have */
};

/* The index in trace->functions for an id that an event carries, or FUNCTION_UNKNOWN. */
static inline uint32_t recording_function(const struct recording *recording, uint64_t id)
{
	return id < recording->id_count ? recording->function_of_id[id] : FUNCTION_UNKNOWN;
}

/* The index in trace->sites for an id that an event carries, or 0. */
static inline uint32_t recording_site(const struct recording *recording, uint64_t id)
{
	return recording->site_of_id && id < recording->id_count ? recording->site_of_id[id] : 0;
}

static inline uint64_t recording_nanoseconds(const struct recording *recording, uint64_t ticks)
{
	return (uint64_t)((unsigned __int128)ticks * recording->tick_scale >> 32);
}

/* Nanoseconds since the trace's first event. */
static inline uint64_t recording_time(const struct recording *recording, uint64_t ticks)
{
	return recording->delay +
	       (ticks > recording->origin
			? recording_nanoseconds(recording, ticks - recording->origin)
			: 0);
}

/* How many whole ticks pass in so many nanoseconds. */
static inline uint64_t recording_ticks_in(const struct recording *recording, uint64_t nanoseconds)
{
	return (uint64_t)(((unsigned __int128)nanoseconds << 32) / recording->tick_scale);
}

/* The wall-clock time at these ticks, in nanoseconds since 1970. */
static inline uint64_t recording_realtime(const struct recording *recording, uint64_t ticks)
{
	return recording->realtime +
	       (ticks > recording->start
			? recording_nanoseconds(recording, ticks - recording->start)
			: 0);
}
