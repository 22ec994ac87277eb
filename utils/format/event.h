/*
 * An event is one 64-bit word: | low 32 bits of the clock | operand: 28 | kind: 4 |.
 * Every word names its own kind, so a stream can be cut anywhere.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum event_kind {
	/* These open a frame. The operand is a function id. */
	EVENT_CALL = 0,
	EVENT_RESUME = 1,  /* a generator or coroutine goes on */
	EVENT_INHERIT = 2, /* the frame was open in the parent at fork */

	/* These close the innermost frame. */
	EVENT_RETURN = 4,
	EVENT_SUSPEND = 5,
	EVENT_RAISE = 6,   /* an exception or a longjmp left it */
	EVENT_ABANDON = 7, /* it will not be seen to end */

	/* The clock field holds the high 32 bits of the clock, for the events that follow. */
	EVENT_EPOCH = 8,

	/*
	 * What is not a call. A note's operand is its type, and above that the size of its bytes,
	 * which the data words after it carry. Readers skip the types they do not know.
	 */
	EVENT_NOTE = 9,
	EVENT_DATA = 10,

	/* The operand is a lane's number, which a NOTE_LANE of the process describes. */
	EVENT_TASK = 11,     /* the frame that was just opened is this asyncio task's outermost */
	EVENT_GREENLET = 12, /* no frame is open; the next are this greenlet's (0: the main one) */

	/* See sync.h. These may come between any two other words. */
	EVENT_SYNC = 13,
	EVENT_SYNC_DATA = 14,

	/*
	 * What the runtime has done since the last entry or exit, and has left no event; see
	 * overhead.h. It has no time of its own, and may come between any two other words.
	 */
	EVENT_OVERHEAD = 15,
};

enum note_type {
	NOTE_MARK = 1, /* its bytes are a text */
	NOTE_LANE = 2, /* a struct lane_note, and then the lane's name */

	/* These are about the innermost frame, and stay or go with it. */
	NOTE_ARGUMENTS = 3, /* values, as in value.h */
	NOTE_RESULT = 4,    /* one value */
	NOTE_BACKTRACE = 5,

	NOTE_THREAD_NAME = 6, /* a text, among the thread's first events */

	/*
	 * These link work together. They have no bytes, and their clock field is a number. A ticket
	 * is a lane's number, another number from the same series, or a coroutine's identity.
	 */
	NOTE_GIVE = 7,	    /* the innermost frame hands on the work that has this ticket */
	NOTE_TAKE = 8,	    /* the thread is about to do that work */
	NOTE_COROUTINE = 9, /* the identity of the one that was just entered outside a task */

	/* See lines.h. */
	NOTE_LINE = 12,
	NOTE_LINE_HIDDEN = 13, /* a line of a frame that a filter hides, for its cost */
	NOTE_LINE_PLACE = 14,
	NOTE_LINE_ENTRY = 15, /* a frame has lines; this stays or goes with it */

	/*
	 * Values: a logging record's exception, level, logger, message, and any arguments of that.
	 */
	NOTE_LOGGED = 16,
};

struct lane_note {
	uint32_t number;
	uint32_t creator; /* a function id, or 0 */
	uint32_t line;
	uint32_t is_greenlet;
};

#define NOTE_TYPE_BITS 8
#define NOTE_MAX_SIZE 1024u /* but for values, whose long texts and items may fill NOTE_LONGEST */
#define NOTE_LONGEST ((1u << 20) - 64)
#define NOTE_BYTES_PER_WORD 7u /* the upper ones */

#define EVENT_KIND_BITS 4
#define EVENT_KIND_MASK 15u
#define EVENT_MAX_ID ((1u << 28) - 1)

static inline uint64_t event_make(enum event_kind kind, uint32_t operand, uint64_t clock)
{
	return clock << 32 | (uint32_t)(operand << EVENT_KIND_BITS | kind);
}

static inline enum event_kind event_kind(uint64_t event)
{
	return (enum event_kind)(event & EVENT_KIND_MASK);
}

static inline uint32_t event_operand(uint64_t event)
{
	return (uint32_t)event >> EVENT_KIND_BITS;
}

static inline uint32_t event_clock(uint64_t event)
{
	return (uint32_t)(event >> 32);
}

static inline uint32_t event_note_type(uint64_t event)
{
	return event_operand(event) % (1u << NOTE_TYPE_BITS);
}

static inline bool note_is_of_frame(uint32_t type)
{
	return (type >= NOTE_ARGUMENTS && type <= NOTE_BACKTRACE) || type == NOTE_LINE_ENTRY;
}

static inline bool note_is_link(uint32_t type)
{
	return type >= NOTE_GIVE && type <= NOTE_COROUTINE;
}

/* Other words have no time, or only repeat one. */
static inline bool event_has_time(uint64_t event)
{
	return event_kind(event) < EVENT_EPOCH || event_kind(event) == EVENT_SYNC ||
	       (event_kind(event) == EVENT_NOTE && !note_is_of_frame(event_note_type(event)) &&
		!note_is_link(event_note_type(event)));
}

/* The whole clock value of an event, given the latest epoch before it. */
static inline uint64_t event_ticks(uint64_t event, uint32_t epoch)
{
	return (uint64_t)epoch << 32 | event_clock(event);
}

static inline bool event_opens(uint64_t event)
{
	return (event & 12) == 0;
}

static inline bool event_closes(uint64_t event)
{
	return (event & 12) == 4;
}
