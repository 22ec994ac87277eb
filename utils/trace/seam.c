#include "utils/trace/seam.h"

#include "utils/trace/frames.h"

_Static_assert(sizeof(struct seam_state) == 8 * sizeof(uint64_t) + sizeof(struct sync_words),
	       "states are compared as bytes, so they may have no padding");

static struct seam_state state_of(const struct cursor *cursor)
{
	const struct note *note = &cursor->note;
	struct seam_state state = {
		.position = cursor->stream.position,
		.now = cursor->now,
		.last_sync = MAX(recording_time(cursor->stream.recording, cursor->last_sync),
				 cursor->now),
		.debt = net_clock_debt(&cursor->net) >> NET_FRACTION_BITS,
		.launchers = cursor->launchers,
		.note_left = note->type ? note->size - note->bytes.count : 0,
		.note_type = note->type,
		.epoch = cursor->stream.epoch,
		.is_finished = cursor->finished,
		.pace = cursor->prices.pace,
		.sync_words.count = cursor->sync_words.count,
	};

	memcpy(state.sync_words.items, cursor->sync_words.items,
	       state.sync_words.count * sizeof(uint64_t));
	return state;
}

/* A chunk repeats all its open frames as inherited. Only a thread's first says which ones are. */
static size_t find_launchers(const struct cursor *cursor)
{
	AUTO(stream_close)
	struct stream stream = stream_open(cursor->stream.pool, cursor->stream.thread);

	stream_advance(&stream);
	while (stream.next != stream.end && !event_opens(*stream.next))
		stream.next++;
	return frames_count_launchers(cursor->rules, &stream);
}

void seam_warm_up(struct seam *seam, struct cursor *cursor, size_t first, size_t chunk)
{
	struct stream *stream = &cursor->stream;
	struct stream_progress *progress = stream->pool->progress;

	stream->pool->progress = NULL;
	if (cursor->rules->has_harness && !stream->has_skipped)
		cursor->launchers = find_launchers(cursor);
	stream->chunks_read = first;
	stream->pause = chunk;
	for (cursor->is_warming = true; cursor->is_warming;)
		cursor->is_warming = cursor_refill(cursor);

	/* The part before this one tells of any damage so far. */
	gaps_free(stream->pool->gaps);
	cursor->lacks_names = cursor->lacks_entries = false;
	stream->pool->progress = progress;

	seam->state = state_of(cursor);
	array_append(&seam->levels, cursor->levels.items, cursor->levels.count);
	cursor->borrowed = cursor->levels.count;
	cursor->net.paid = cursor->shown = 0;
	array_for_each(frame, &cursor->wanted) {
		*array_add(&seam->functions) = frame->function;
		frame->inside = (struct cursor_inside){ 0 };
	}
	frames_make_room(cursor, 0);
	frames_show_due(cursor, cursor->rules->threshold);
}

void seam_free(struct seam *seam)
{
	free(seam->levels.items);
	free(seam->functions.items);
}

void seam_leave(struct cursor *cursor)
{
	frames_make_room(cursor, cursor->shown);
	for (size_t depth = cursor->shown; depth--;) {
		frames_add_empty_exit(cursor, depth);
		array_last(&cursor->events)->flags |= WALK_CUT_END;
	}
}

bool seam_fits(const struct seam *seam, const struct cursor *earlier, const struct cursor *later)
{
	struct seam_state state = state_of(earlier);

	if (memcmp(&state, &seam->state, sizeof(state)) != 0 || state.is_finished ||
	    earlier->levels.count != seam->levels.count)
		return false;

	/* A frame's cost matters only at its exit. */
	for (size_t i = 0; i < seam->levels.count; i++) {
		const struct cursor_level *known = &earlier->levels.items[i];

		if (known->state != seam->levels.items[i].state ||
		    (i >= later->borrowed && known->cost != seam->levels.items[i].cost))
			return false;
	}
	for (size_t i = 0; i < earlier->wanted.count; i++)
		if (earlier->wanted.items[i].function != seam->functions.items[i])
			return false;
	return true;
}

static void add_inside(struct cursor_frame *frame, struct cursor_inside inside)
{
	frame->inside.duration += inside.duration;
	frame->inside.tracer += inside.tracer;
}

void seam_join(struct cursor *earlier, struct cursor *later)
{
	uint64_t paid = earlier->net.paid;
	size_t shown = later->shown;

	frames_make_room(earlier, later->endings.count);
	array_for_each(ending, &later->endings) {
		earlier->now = ending->time;
		earlier->net.paid = paid + ending->paid;
		if (ending->is_shown) {
			frames_show_due(earlier, 0);
			add_inside(array_last(&earlier->wanted), ending->inside);
		}
		frames_close(earlier, ending->how);
	}
	for (size_t i = 0; i < earlier->levels.count; i++)
		later->levels.items[i] = earlier->levels.items[i];
	for (size_t i = 0; i < later->wanted.count; i++) {
		struct cursor_frame *frame = &later->wanted.items[i];
		struct cursor_inside inside = frame->inside;

		if (i < earlier->wanted.count) {
			*frame = earlier->wanted.items[i];
			add_inside(frame, inside);
		} else {
			frame->paid += paid;
		}
	}
	later->net.paid += paid;
	later->borrowed = later->endings.count = 0;
	later->shown = earlier->shown;
	frames_make_room(later, 0);
	while (later->shown < shown)
		frames_show_next(later);
}
