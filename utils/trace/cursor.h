/* The walk through one thread: pairs its events, and applies the filters. For this folder alone. */
#pragma once

#include "utils/trace/net_clock.h"
#include "utils/trace/notes.h"
#include "utils/trace/placing.h"
#include "utils/trace/stream.h"
#include "utils/trace/sync_words.h"
#include "utils/trace/walk_rules.h"

/* An open frame, whether or not it is wanted. */
struct cursor_level {
	uint32_t state; /* see select.h */
	uint32_t cost;	/* see NET_FREE */
};

/* Of the frames that have been shown inside a frame so far. */
struct cursor_inside {
	uint64_t duration;
	uint64_t tracer;
};

/* An open frame that passes the filters on names and depth. */
struct cursor_frame {
	uint64_t start;
	uint64_t paid; /* by the net clock, at the start */
	struct cursor_inside inside;
	uint32_t function;
	uint32_t flags;
	uint32_t lane;
	uint32_t site;
	struct values *values; /* or NULL */
};

/* Where a lane began, and the one that it interrupted. */
struct cursor_lane {
	size_t depth; /* the number of open frames, with its outermost */
	uint32_t outer;
};

struct cursor_stretch {
	uint64_t start;
	uint64_t end;
};

/* The end of a frame that another cursor has opened; see seam.h. */
struct cursor_ending {
	uint64_t time;
	uint64_t paid;
	struct cursor_inside inside;
	uint32_t how;
	bool is_shown;
};

/* How the cursor was, just before it went into a strand that lies in the frame in hand. */
struct cursor_host {
	uint64_t now;
	struct net_clock net;
	struct cursor_inside inside; /* of the innermost wanted frame */
	uint64_t covered;	     /* in nanoseconds; see struct logical_nest */
	size_t levels;
	uint32_t epoch;
	struct pace pace;
	uint32_t lane;
};

/* The cursor's place in a strand of the logical tree; see logical_store.h. */
struct cursor_strand {
	uint32_t number;
	uint32_t segment;
	uint32_t taken; /* of that segment's words */
	uint32_t nest;
	uint64_t position;
	struct cursor_host host;
};

struct cursor {
	struct stream stream;
	const struct walk_rules *rules;
	const struct thread *runner; /* see struct walk_batch */
	size_t launchers;	     /* how many of the outermost frames count as the harness's */
	size_t deepest;
	bool lacks_names; /* these two have been made gaps, which is slow */
	bool lacks_entries;
	uint64_t now;
	uint64_t last_sync; /* in ticks; syncs do not move `now` */
	bool unwinding;	    /* the open frames are being closed as unfinished */
	bool outlasts;	    /* or as going on after the recording */
	bool finished;	    /* no more is to be read */

	ARRAY(struct cursor_level) levels;
	ARRAY(struct cursor_frame) wanted;
	size_t shown; /* how many of those have been given an entry */

	/* For -C. Each is 1 + an index, or 0. */
	size_t target;	 /* in `wanted`: the next frame that is to be shown, with its callers */
	size_t excluded; /* in `levels`: the outermost frame that -N leaves out */

	uint32_t lane;
	size_t lane_depth; /* that of the last of `lanes`, or 0 */
	ARRAY(struct cursor_lane) lanes;

	struct net_clock net;
	struct net_prices prices;
	struct sync_words sync_words;
	ARRAY(struct cursor_stretch) stretches; /* the tracer's since `now`, if they are kept */

	bool is_warming; /* see seam.h for these three */
	size_t borrowed; /* how many of `levels` another cursor has opened */
	ARRAY(struct cursor_ending) endings;

	ARRAY(struct cursor_strand) strands; /* empty unless it reads the logical tree */
	uint32_t twins; /* of the call that the filter asks for, so far; see struct call_id */

	struct placing placing;
	struct note note;
	uint64_t line_place; /* a NOTE_LINE_PLACE that waits for its note, or 0 */
	ARRAY(struct walk_event) events;
	ARRAY(struct values *) values; /* beside those, if kept; an exit owns its frame's */
	size_t ready;		       /* how many of them are final */
};

void cursor_open(struct cursor *cursor, const struct walk_rules *rules, struct stream_pool *pool,
		 const struct thread *thread);

/* Replaces the ready events by the next ones. False at the stream's end, or at its pause. */
bool cursor_refill(struct cursor *cursor);
void cursor_close(struct cursor *cursor);

/*
 * After a refill has failed: gives back all that the cursor has of its pool, to go on in another.
 */
void cursor_leave_pool(struct cursor *cursor);

/* The ready events. `frames` is the consumer's stack, whose items have this size, or 0. */
struct walk_batch cursor_batch(const struct cursor *cursor, byte_array *frames, size_t frame_size);
