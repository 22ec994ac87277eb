/*
 * The notes of record --lines. Only NOTE_LINE_ENTRY has bytes. The others are one word, and keep
 * their fields where a note has its size:
 *
 *	NOTE_LINE, NOTE_LINE_HIDDEN	| length: 6 | the low bits of the line: 14 |
 *	NOTE_LINE_PLACE			| frames: 10 | the high bits of the line: 10 |
 *
 * A line or an entry is the innermost frame's, unless a NOTE_LINE_PLACE comes before it. That says
 * how many frames, such as regions, are open inside the one that it belongs to.
 */
#pragma once

#include "utils/format/overhead.h"

#define LINE_LOW_BITS 14
#define LINE_HIGH_BITS 10
#define LINE_MAX_NUMBER ((1u << (LINE_LOW_BITS + LINE_HIGH_BITS)) - 1)
#define LINE_MAX_FRAMES 1023u

/*
 * A line's length, in steps, is what makes one line cost more than another. Before 3.12 a traced
 * frame is slower at every instruction, so there is a step for so many bytes of the line's code.
 * Before 3.10 there are more for a line that is far into its function. From 3.12 there is one if
 * Python has to allocate the line's number for each event.
 */
#define LINE_LENGTH_STEP 4
#define LINE_MAX_LENGTH 63u

/* The bytes of a generator's or a coroutine's NOTE_LINE_ENTRY. Any other function's has none. */
struct __attribute__((packed)) line_entry {
	uint64_t generator; /* the same at each of its resumes, and unique while it lives */
	uint32_t line;	    /* that a resume goes on in; 0 at the start */
};

static inline uint32_t line_operand(enum note_type type, uint32_t line, uint32_t length)
{
	return (length << LINE_LOW_BITS | line % (1u << LINE_LOW_BITS)) << NOTE_TYPE_BITS | type;
}

static inline uint32_t line_place_operand(uint32_t frames, uint32_t line)
{
	return (frames << LINE_HIGH_BITS | line >> LINE_LOW_BITS) << NOTE_TYPE_BITS |
	       NOTE_LINE_PLACE;
}

/* Whether the word is one of the three that have no bytes. */
static inline bool line_is_word(uint64_t event)
{
	return event_kind(event) == EVENT_NOTE && event_note_type(event) >= NOTE_LINE &&
	       event_note_type(event) <= NOTE_LINE_PLACE;
}

/* Whether it stands for a line that ran, and so has a cost. */
static inline bool line_is_hit(uint64_t event)
{
	return line_is_word(event) && event_note_type(event) != NOTE_LINE_PLACE;
}

static inline uint32_t line_length(uint64_t event)
{
	return event_operand(event) >> (NOTE_TYPE_BITS + LINE_LOW_BITS);
}

/* In these two, `place` is the NOTE_LINE_PLACE that came before, or 0. */
static inline uint32_t line_number(uint64_t event, uint64_t place)
{
	uint32_t high = (event_operand(place) >> NOTE_TYPE_BITS) % (1u << LINE_HIGH_BITS);

	return high << LINE_LOW_BITS |
	       (event_operand(event) >> NOTE_TYPE_BITS) % (1u << LINE_LOW_BITS);
}

static inline uint32_t line_frames(uint64_t place)
{
	return event_operand(place) >> (NOTE_TYPE_BITS + LINE_HIGH_BITS);
}
