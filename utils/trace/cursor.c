#include "utils/trace/cursor.h"

#include <sys/param.h>

#include "utils/format/event.h"
#include "utils/trace/frames.h"
#include "utils/trace/heap_frames.h"
#include "utils/trace/intervals.h"
#include "utils/trace/lanes.h"
#include "utils/trace/limits.h"
#include "utils/trace/line_notes.h"
#include "utils/trace/logged.h"
#include "utils/trace/nesting.h"
#include "utils/trace/runs.h"
#include "utils/trace/threads.h"

static inline uint32_t function_of(struct cursor *cursor, uint32_t id)
{
	uint32_t function = recording_function(cursor->stream.recording, id);

	if (__builtin_expect(function == FUNCTION_UNKNOWN, 0) && !cursor->lacks_names) {
		cursor->lacks_names = true;
		gaps_add(cursor->stream.pool->gaps, cursor->stream.thread,
			 "the names of some functions are missing");
	}
	return function;
}

/*
 * The calls around a mark are shown however short they are, as the recorder's -t keeps them. A
 * record is made deep inside logging's own calls, so it stays if -N or -D hides those.
 */
static void show_mark(struct cursor *cursor, bool is_logged)
{
	const struct walk_rules *rules = cursor->rules;
	uint32_t state = frames_state(cursor);

	if (((state & SELECT_MUTED) && !is_logged) || state == STATE_OUTSIDE ||
	    (rules->select.has_only && !(state & SELECT_INSIDE)) || cursor->now < rules->from ||
	    cursor->now > rules->to || !frames_admit_marks(cursor))
		return;
	frames_show_due(cursor, 0);
	if (!rules->keeps_marks)
		return;

	uint32_t logged = is_logged ? logged_spell(&cursor->note.bytes, cursor->note.size) : 0;

	cursor->events.items[cursor->events.count++] = (struct walk_event){
		.time = cursor->now,
		.logged = logged,
		.text = (const char *)cursor->note.bytes.items,
		.depth = (uint32_t)cursor->shown,
		.flags = WALK_MARK,
		.lane = cursor->lane,
	};
	frames_set_values(cursor, NULL);
}

static void add_values(struct cursor *cursor, uint32_t type)
{
	if (!cursor->rules->keeps_values || !cursor->levels.count ||
	    (frames_state(cursor) & STATE_UNWANTED))
		return;

	struct cursor_frame *frame = array_last(&cursor->wanted);

	if (frame->function == FUNCTION_IMPORT)
		return;
	if (!frame->values)
		frame->values = memory_zeroed(1, sizeof(*frame->values));
	frame->values->recording = cursor->stream.recording;

	byte_array *bytes = type == NOTE_ARGUMENTS ? &frame->values->arguments
			    : type == NOTE_RESULT  ? &frame->values->result
						   : &frame->values->backtrace;

	bytes->count = 0;
	array_append(bytes, cursor->note.bytes.items, cursor->note.size);
	if (cursor->shown == cursor->wanted.count && cursor->events.count &&
	    frames_is_entry(array_last(&cursor->events)))
		frames_set_values(cursor, frame->values);
}

/* The frame's entry has been held back, unless a signal handler came between. */
static void enter_task(struct cursor *cursor, uint32_t lane)
{
	if (!lane || lane == cursor->lane || cursor->levels.count <= cursor->lane_depth)
		return;

	bool is_wanted = !(frames_state(cursor) & STATE_UNWANTED);
	bool is_shown = is_wanted && cursor->shown == cursor->wanted.count;

	if (is_shown && !(cursor->events.count && frames_is_entry(array_last(&cursor->events))))
		return;
	if (is_shown)
		array_last(&cursor->events)->lane = lane;
	if (is_wanted)
		array_last(&cursor->wanted)->lane = lane;
	*array_add(&cursor->lanes) = (struct cursor_lane){ cursor->levels.count, cursor->lane };
	cursor->lane_depth = cursor->levels.count;
	cursor->lane = lane;
}

/* Takes a word that is not about a frame. A note's bytes last until the next: this is a step. */
static void take_other(struct cursor *cursor)
{
	const struct stream *stream = &cursor->stream;
	uint64_t event = *cursor->stream.next++;
	enum event_kind kind = event_kind(event);

	if (event_has_time(event))
		intervals_advance(cursor, event_ticks(event, stream->epoch));
	if (kind == EVENT_TASK) {
		net_clock_charge(&cursor->net, &cursor->prices, COST_TASK, 1);
		enter_task(cursor, lanes_find(stream->trace, stream->thread, event_operand(event)));
	} else if (kind == EVENT_GREENLET && cursor->strands.count) {
		nesting_take(cursor, event);
	} else if (kind == EVENT_GREENLET && !cursor->levels.count) {
		cursor->lane = lanes_find(stream->trace, stream->thread, event_operand(event));
	} else if (kind == EVENT_NOTE && note_is_of_frame(event_note_type(event))) {
		net_clock_charge(&cursor->net, &cursor->prices,
				 cost_of_note(event_note_type(event)), 1);
	}

	uint32_t type = note_has_word(event) ? note_add(&cursor->note, event) : 0;

	if (type == NOTE_MARK || type == NOTE_LOGGED)
		show_mark(cursor, type == NOTE_LOGGED);
	else if (type == NOTE_LINE_ENTRY)
		line_notes_take_entry(cursor);
	else if (note_is_of_frame(type))
		add_values(cursor, type);
}

static void take_sync(struct cursor *cursor, uint64_t event)
{
	uint64_t values[2];

	cursor->last_sync = event_ticks(event, cursor->stream.epoch);
	net_clock_charge(&cursor->net, &cursor->prices, COST_SYNC, 1);
	if (!sync_words_take(&cursor->sync_words, event, values))
		return;
	if (cursor->rules->keeps_heap && sync_type_of(event) == SYNC_ALLOCATE)
		heap_frames_allocate(cursor, event, values);
	if (sync_type_of(event) != SYNC_TRACER)
		return;
	net_clock_charge(&cursor->net, &cursor->prices, COST_TICKS, values[0]);
	if (cursor->rules->keeps_tracer)
		intervals_add_stretch(cursor, cursor->last_sync, values[0]);
}

/* Takes a word that may come between any two others. */
static void take_aside(struct cursor *cursor, uint64_t event)
{
	if (event_kind(event) == EVENT_EPOCH)
		cursor->stream.epoch = event_clock(event);
	else if (event_kind(event) == EVENT_SYNC)
		take_sync(cursor, event);
	else if (event_kind(event) == EVENT_SYNC_DATA)
		sync_words_add(&cursor->sync_words, event);
	else
		net_clock_charge(&cursor->net, &cursor->prices, overhead_cost(event),
				 overhead_amount(event));
}

static inline bool needs_own_step(uint64_t event)
{
	return event_kind(event) > EVENT_EPOCH && event_kind(event) < EVENT_SYNC &&
	       !line_is_word(event);
}

/* An entry and an exit each have half of a frame's cost: a quarter on either side of the time. */
static inline void advance_at_cost(struct cursor *cursor, uint64_t event, enum cost cost)
{
	uint64_t quarter = cursor->prices.quarters[cost][event_kind(event)];

	cursor->net.charged += quarter;
	intervals_advance(cursor, event_ticks(event, cursor->stream.epoch));
	cursor->net.charged += quarter;
}

static void take_entry(struct cursor *cursor, uint64_t event)
{
	uint32_t function = function_of(cursor, event_operand(event));

	advance_at_cost(cursor, event, cursor->rules->costs[function]);
	frames_open(cursor, event_kind(event), function,
		    recording_site(cursor->stream.recording, event_operand(event)));
	frames_show_due(cursor, cursor->rules->threshold);
}

static void take_exit(struct cursor *cursor, uint64_t event)
{
	static const uint8_t endings[4] = { 0, WALK_SUSPEND, WALK_RAISED, WALK_UNFINISHED };
	const struct stream *stream = &cursor->stream;
	enum cost cost = cursor->levels.count ? array_last(&cursor->levels)->cost : NET_FREE;

	if (event_kind(event) == EVENT_RAISE && cost_is_of_python(cost))
		cursor->net.charged += cursor->prices.of[COST_RAISE];
	advance_at_cost(cursor, event, cost);
	if (cursor->levels.count) {
		frames_close(cursor, endings[event_kind(event) - EVENT_RETURN]);
	} else if (!cursor->lacks_entries) {
		cursor->lacks_entries = true;
		threads_note_loss(stream->pool->gaps, stream->trace, stream->thread);
	}
}

static void step(struct cursor *cursor)
{
	struct stream *stream = &cursor->stream;
	size_t steps = MIN((size_t)(stream->end - stream->next), EVENTS_PER_STEP);
	const uint64_t *end = stream->next + steps;

	frames_make_room(cursor, steps);
	if (needs_own_step(*stream->next)) {
		take_other(cursor);
		return;
	}
	for (; stream->next < end; stream->next++) {
		runs_take(cursor, end);
		if (stream->next == end)
			return;

		uint64_t event = *stream->next;

		if (event_opens(event))
			take_entry(cursor, event);
		else if (event_closes(event))
			take_exit(cursor, event);
		else if (line_is_word(event))
			line_notes_take_word(cursor, event);
		else if (needs_own_step(event))
			return;
		else
			take_aside(cursor, event);
	}
}

static void unwind(struct cursor *cursor)
{
	size_t steps = MIN(cursor->levels.count, EVENTS_PER_STEP);

	frames_make_room(cursor, steps);
	while (steps--)
		frames_close(cursor, cursor->outlasts ? WALK_CUT_END : WALK_UNFINISHED);
	cursor->unwinding = cursor->levels.count > 0;
}

static void finish(struct cursor *cursor)
{
	cursor->unwinding = cursor->finished = true;
	stream_close(&cursor->stream);
}

/* A stack keeps the memory of its greatest depth. */
static void limit_depth(struct cursor *cursor)
{
	if (cursor->levels.count <= cursor->deepest)
		return;
	cursor->stream.pool->frames += cursor->levels.count - cursor->deepest;
	cursor->deepest = cursor->levels.count;
	if (cursor->stream.pool->frames <= LIMIT_FRAMES)
		return;
	gaps_add(cursor->stream.pool->gaps, cursor->stream.thread,
		 "calls nest more than %u deep; the rest of a thread is not read", LIMIT_FRAMES);
	finish(cursor);
}

static void load_block(struct cursor *cursor)
{
	const struct thread *thread = cursor->stream.thread;
	bool is_slice = cursor->stream.words_read; /* of a chunk that has been begun */
	enum stream_result result = stream_advance(&cursor->stream);

	if (result == STREAM_AFTER_LOSS) {
		intervals_advance(cursor, cursor->last_sync);
		cursor->unwinding = true;
		cursor->note.type = cursor->sync_words.count = 0;
		cursor->line_place = 0;
	}
	if (!is_slice)
		net_clock_begin_block(&cursor->net, &cursor->prices, cursor->stream.pace);
	if (result != STREAM_END)
		return;

	uint64_t end = cursor->last_sync;

	if (stream_has_all(&cursor->stream)) {
		end = MAX(end, thread->process->end);
		cursor->outlasts = thread->process->has_left;
	}
	intervals_finish(cursor, end);
	finish(cursor);
}

static void load_logical_block(struct cursor *cursor)
{
	if (!nesting_advance(cursor))
		finish(cursor);
}

static void free_values(struct cursor *cursor, size_t count)
{
	for (size_t i = 0; cursor->rules->keeps_values && i < count; i++)
		if (cursor->events.items[i].flags & WALK_EXIT)
			values_free(cursor->values.items[i]);
}

void cursor_open(struct cursor *cursor, const struct walk_rules *rules, struct stream_pool *pool,
		 const struct thread *thread)
{
	*cursor = (struct cursor){
		.stream = stream_open(pool, thread),
		.rules = rules,
		.runner = thread,
		.prices = net_prices_new(rules->trace, thread->recording,
					 rules->keeps_payments && !rules->trace->has_weights),
	};
	if (rules->waits)
		intervals_begin_waits(cursor);
	nesting_begin(cursor);
	if (!cursor->strands.count)
		stream_skip(&cursor->stream, walk_rules_first_chunk(rules, thread));
}

/* Between two blocks: whether every event so far is to go to the consumer. */
static bool must_hand_over(const struct cursor *cursor)
{
	return cursor->strands.count ? cursor->events.count && nesting_ends_batch(cursor)
				     : stream_is_paused(&cursor->stream);
}

bool cursor_refill(struct cursor *cursor)
{
	free_values(cursor, cursor->ready);
	cursor->events.count -= cursor->ready;
	if (cursor->events.count) {
		cursor->events.items[0] = cursor->events.items[cursor->ready];
		frames_set_values(cursor, cursor->wanted.items[cursor->shown - 1].values);
	}
	for (cursor->ready = 0; !cursor->ready && (cursor->unwinding || !cursor->finished);) {
		if (cursor->unwinding) {
			unwind(cursor);
		} else if (cursor->now > cursor->rules->to && !cursor->strands.count &&
			   cursor->shown == cursor->wanted.count) {
			finish(cursor);
		} else if (cursor->stream.next != cursor->stream.end) {
			step(cursor);
			limit_depth(cursor);
		} else if (must_hand_over(cursor)) {
			cursor->ready = cursor->events.count;
			break;
		} else {
			(cursor->strands.count ? load_logical_block : load_block)(cursor);
		}

		/* Whether a last entry is a leaf's is not known yet. */
		cursor->ready = cursor->events.count;
		if (cursor->ready && frames_is_entry(array_last(&cursor->events)))
			cursor->ready--;
	}
	return cursor->ready > 0;
}

struct walk_batch cursor_batch(const struct cursor *cursor, byte_array *frames, size_t frame_size)
{
	bool is_first = !frames->items;

	/* No event is deeper than the cursor has made room for. */
	if (frame_size)
		array_reserve(frames, (1 + cursor->wanted.capacity) * frame_size);
	if (frame_size && is_first)
		memset(frames->items, 0, frame_size);
	return (struct walk_batch){
		.thread = cursor->stream.thread,
		.runner = cursor->runner,
		.strand = cursor->strands.count ? array_last(&cursor->strands)->number : 0,
		.events = cursor->events.items,
		.count = cursor->ready,
		.values = cursor->rules->keeps_values ? cursor->values.items : NULL,
		.frames = frames->items,
	};
}

void cursor_leave_pool(struct cursor *cursor)
{
	cursor->stream.pool->frames -= cursor->deepest;
	cursor->deepest = 0;
	stream_close(&cursor->stream);
}

void cursor_close(struct cursor *cursor)
{
	cursor_leave_pool(cursor);
	free_values(cursor, cursor->events.count);
	array_for_each(frame, &cursor->wanted)
		values_free(frame->values);
	free(cursor->values.items);
	free(cursor->note.bytes.items);
	free(cursor->lanes.items);
	free(cursor->strands.items);
	free(cursor->stretches.items);
	free(cursor->endings.items);
	free(cursor->levels.items);
	free(cursor->wanted.items);
	free(cursor->events.items);
}
