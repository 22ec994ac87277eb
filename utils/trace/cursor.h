/* The walk through one thread: pairs its events, and applies the filters. For walk.c alone. */
#pragma once

#include "utils/trace/net_clock.h"
#include "utils/trace/notes.h"
#include "utils/trace/placing.h"
#include "utils/trace/stream.h"
#include "utils/trace/sync_words.h"

/* What all the cursors of a walk share. */
struct cursor_rules {
	struct select_rule select;
	const uint8_t *marks; /* by function */
	const uint8_t *costs; /* by function: the enum cost of a call */
	bool is_net;
	bool own_code;
	bool has_harness;
	bool keeps_marks;
	bool keeps_values;
	bool keeps_tracer;
	uint64_t threshold;
	uint64_t from;
	uint64_t to;
	walk_wait_source *waits; /* or NULL */
	const void *waits_context;
};

/* An open frame, whether or not it is wanted. */
struct cursor_level {
	uint32_t state; /* see select.h */
	uint32_t cost;	/* enum cost */
};

struct cursor_stretch {
	uint64_t start;
	uint64_t end;
};

struct cursor_frame {
	uint64_t start;
	uint64_t paid;	 /* by the net clock, at the start */
	uint64_t inside; /* the time of the frames shown inside it so far */
	uint64_t tracer_inside;
	uint32_t function;
	uint32_t flags;
	uint32_t lane;
	struct values *values; /* or NULL */
};

/* Where a lane began, and the one that it interrupted. */
struct cursor_lane {
	size_t depth; /* the number of open frames, with its outermost */
	uint32_t outer;
};

struct cursor {
	struct stream stream;
	const struct cursor_rules *rules;
	size_t *all_frames; /* the sum of `deepest` over the walk's cursors */
	size_t launchers;   /* how many of the outermost frames count as the harness's */
	size_t deepest;
	bool lacks_names; /* these two have been made gaps, which is slow */
	bool lacks_entries;
	uint64_t now;
	uint64_t last_sync; /* in ticks; syncs do not move `now` */
	bool unwinding;	    /* the open frames are being closed as unfinished */
	bool outlasts;	    /* or as going on after the recording */
	bool finished;	    /* no more is to be read */

	ARRAY(struct cursor_level) levels;
	ARRAY(struct cursor_frame) wanted; /* those that pass the filters on names and depth */
	size_t shown;			   /* how many of those have been given an entry */

	uint32_t lane;
	size_t lane_depth; /* that of the last of `lanes`, or 0 */
	ARRAY(struct cursor_lane) lanes;

	struct net_clock net;
	struct net_prices prices;
	struct sync_words sync_words;
	ARRAY(struct cursor_stretch) stretches; /* the tracer's since `now`, if they are kept */

	struct placing placing;
	struct note note;
	ARRAY(struct walk_event) events;
	ARRAY(struct values *) values; /* beside those, if kept; an exit owns its frame's */
	size_t ready;		       /* how many of them are final */
};

/* Before the first refill, if the rules have waits. */
void cursor_begin_waits(struct cursor *cursor);

/* Replaces the ready events by the next ones. False when there are no more. */
bool cursor_refill(struct cursor *cursor);
void cursor_close(struct cursor *cursor);
