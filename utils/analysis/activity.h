/*
 * Calls and times by function, in one interval after another of a trace that is being recorded. The
 * trace is opened anew for each interval, and only its latest chunks are read.
 */
#pragma once

#include "utils/analysis/histogram.h"
#include "utils/base/map.h"
#include "utils/trace/filter.h"

enum activity_span {
	ACTIVITY_LATEST, /* the last interval */
	ACTIVITY_WHOLE,	 /* all of them */
	ACTIVITY_SPANS
};

enum activity_key {
	ACTIVITY_SELF,
	ACTIVITY_TOTAL,
	ACTIVITY_CALLS,
	ACTIVITY_P99,
	ACTIVITY_NAME,
};

/* In the order of that enum, and ending with NULL. */
extern const char *const activity_key_names[];

/* Times are in nanoseconds. A frame's time counts as it passes, and a call when it begins. */
struct activity_figures {
	uint64_t calls;
	uint64_t total;
	uint64_t self;
	struct histogram durations; /* of the frames that ended, with their earlier intervals */
	uint64_t p99;
};

struct activity_row {
	struct function function; /* its name, file, line and kind */
	struct activity_figures figures[ACTIVITY_SPANS];
	uint64_t open; /* frames */
};

/* A frame that was open at the end of the last interval. */
struct activity_frame {
	uint32_t row;
	bool is_timed; /* its start is known */
	uint64_t duration;
};

struct activity_thread {
	ARRAY(struct activity_frame) frames;
	uint64_t events; /* how many it had then */
};

typedef MAP(struct activity_thread) activity_threads; /* by number */

/* Starts zeroed. */
struct activity {
	uint64_t read_until; /* in ticks; set it to skip the start of the trace */
	uint64_t lengths[ACTIVITY_SPANS];
	bool is_net;
	bool is_sampled;		 /* so single calls have no times */
	bool has_missed[ACTIVITY_SPANS]; /* --keep-last dropped some unread, whose time is left out
					  */
	MAP(struct activity_row) rows;
	activity_threads threads;
	struct intern strings;
};

/* Reads the next interval, which ends at these ticks. */
void activity_read(struct activity *activity, struct trace *trace, const struct filter *filter,
		   uint64_t until);

/* The indexes of the rows that have anything in the span, largest first. Free the items. */
number_array activity_sort(const struct activity *activity, enum activity_span span,
			   enum activity_key key);

void activity_free(struct activity *activity);
