/* A cursor's open frames: which of them the filters show, and their entries and exits. */
#pragma once

#include "utils/trace/cursor.h"

/* A cursor takes at most so many words before it gives their events to the consumer. */
#define EVENTS_PER_STEP 256

/* In a state, above the levels that select.h counts: whose function it is. */
#define STATE_OWN (1u << 31)
#define STATE_HARNESS (1u << 30)
#define STATE_OWNERS (STATE_OWN | STATE_HARNESS)

/* The filter asks for one call, and this frame is not in it. */
#define STATE_OUTSIDE (1u << 29 | SELECT_HIDDEN)

/* A frame whose state has either of these is not among the wanted. */
#define STATE_UNWANTED (SELECT_HIDDEN | SELECT_MERGED)

static inline bool frames_is_entry(const struct walk_event *event)
{
	return !(event->flags & (WALK_EXIT | WALK_MARK));
}

static inline uint32_t frames_state(const struct cursor *cursor)
{
	return cursor->levels.count	      ? array_last(&cursor->levels)->state
	       : cursor->rules->call.function ? STATE_OUTSIDE
					      : 0;
}

/* The state of a new frame, from its caller's and from the marks that hold for it. */
static inline uint32_t frames_select(const struct walk_rules *rules, uint32_t caller,
				     uint32_t function, unsigned marks)
{
	uint32_t own = 0;

	if (caller == STATE_OUTSIDE)
		return caller;
	if ((rules->own_code || rules->has_harness) && (marks & FILTER_TRANSPARENT)) {
		own = caller & STATE_OWNERS;
	} else if (rules->has_harness && ((marks & FILTER_HARNESS) || ((marks & FILTER_STANDARD) &&
								       (caller & STATE_HARNESS)))) {
		own = STATE_HARNESS;
		marks |= SELECT_HIDE;
	} else if (rules->own_code) {
		own = rules->trace->functions.items[function].is_own ? STATE_OWN : 0;
		marks |= own || (caller & STATE_OWN) ? 0 : SELECT_HIDE;
	}
	return select_enter(&rules->select, caller & ~STATE_OWNERS, marks) | own;
}

static inline uint32_t frames_shown_as(const struct walk_rules *rules, uint32_t function)
{
	return rules->marks[function] & SELECT_IMPORT ? FUNCTION_IMPORT : function;
}

/* Callers of the functions that add events and frames have made room for them. */
static inline void frames_make_room(struct cursor *cursor, size_t steps)
{
	size_t unshown = cursor->wanted.count - cursor->shown;

	array_reserve(&cursor->events, cursor->events.count + unshown + steps);
	if (cursor->rules->keeps_values)
		array_reserve(&cursor->values, cursor->events.capacity);
	array_reserve(&cursor->levels, cursor->levels.count + steps);
	array_reserve(&cursor->wanted, cursor->wanted.count + steps);
}

/* For the event that was just added. */
static inline void frames_set_values(struct cursor *cursor, struct values *values)
{
	if (cursor->rules->keeps_values)
		cursor->values.items[cursor->events.count - 1] = values;
}

static inline void frames_show_next(struct cursor *cursor)
{
	struct cursor_frame *frame = &cursor->wanted.items[cursor->shown];

	if (frame->start < cursor->rules->from) {
		frame->start = cursor->rules->from;
		frame->flags |= WALK_CUT_START;
	}
	cursor->events.items[cursor->events.count++] = (struct walk_event){
		.time = frame->start,
		.function = frame->function,
		.depth = (uint32_t)cursor->shown++,
		.flags = frame->flags,
		.lane = frame->lane,
		.site = frame->site,
	};
	frames_set_values(cursor, frame->values);
}

/* A frame's entry is held back until it has lasted long enough, and into the time range. */
static inline bool frames_is_due(const struct cursor *cursor, size_t index, uint64_t threshold)
{
	return cursor->now >= cursor->rules->from &&
	       cursor->now - cursor->wanted.items[index].start >= threshold &&
	       cursor->wanted.items[index].start <= cursor->rules->to;
}

/* With -C, it is also held back until a target in it is due. */
void frames_show_paths(struct cursor *cursor, uint64_t threshold);

static inline void frames_show_due(struct cursor *cursor, uint64_t threshold)
{
	if (cursor->rules->targets)
		frames_show_paths(cursor, threshold);
	else
		while (cursor->shown < cursor->wanted.count &&
		       frames_is_due(cursor, cursor->shown, threshold))
			frames_show_next(cursor);
}

/* Whether a mark or a wait may be shown here. With -C, only those directly in a target are. */
static inline bool frames_admit_marks(const struct cursor *cursor)
{
	return !cursor->rules->targets ||
	       (cursor->wanted.count &&
		cursor->rules->targets[array_last(&cursor->wanted)->function]);
}

/*
 * Where the stream's block begins with a stack that was found with a harness on it: how many frames
 * outside that merely started it. They are the standard library's, and the main module.
 */
size_t frames_count_launchers(const struct walk_rules *rules, const struct stream *stream);

/* Opens a frame at the cursor's time. */
void frames_open(struct cursor *cursor, enum event_kind kind, uint32_t function, uint32_t site);

/* Closes the innermost at the cursor's time. `how` is 0, or an enum walk_flag for an ending. */
void frames_close(struct cursor *cursor, uint32_t how);

/* Adds an exit that counts for nothing, for the frame at this depth. */
void frames_add_empty_exit(struct cursor *cursor, size_t depth);
