#include "utils/trace/cursor.h"

#include <sys/param.h>

#include "utils/format/event.h"
#include "utils/format/name.h"
#include "utils/trace/lanes.h"
#include "utils/trace/limits.h"
#include "utils/trace/threads.h"

#define EVENTS_PER_STEP 256

/* Between two events. Any more are joined to the last. */
#define MAX_STRETCHES 64

/* In a state, above the levels that select.h counts: whose function it is. */
#define STATE_OWN (1u << 31)
#define STATE_HARNESS (1u << 30)
#define STATE_OWNERS (STATE_OWN | STATE_HARNESS)

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE bool is_entry(const struct walk_event *event)
{
	return !(event->flags & (WALK_EXIT | WALK_MARK));
}

ALWAYS_INLINE uint32_t innermost_state(const struct cursor *cursor)
{
	return cursor->levels.count ? array_last(&cursor->levels)->state : 0;
}

/* Callers of the functions that add events and frames have made room for them. */
static void make_room(struct cursor *cursor, size_t steps)
{
	size_t unshown = cursor->wanted.count - cursor->shown;

	array_reserve(&cursor->events, cursor->events.count + unshown + steps);
	if (cursor->rules->keeps_values)
		array_reserve(&cursor->values, cursor->events.capacity);
	array_reserve(&cursor->levels, cursor->levels.count + steps);
	array_reserve(&cursor->wanted, cursor->wanted.count + steps);
}

/* For the event that was just added. */
ALWAYS_INLINE void set_values(struct cursor *cursor, struct values *values)
{
	if (cursor->rules->keeps_values)
		cursor->values.items[cursor->events.count - 1] = values;
}

ALWAYS_INLINE void show_next(struct cursor *cursor)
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
	};
	set_values(cursor, frame->values);
}

/* A frame's entry is held back until it has lasted long enough, and into the time range. */
ALWAYS_INLINE void show_due(struct cursor *cursor, uint64_t threshold)
{
	while (cursor->shown < cursor->wanted.count && cursor->now >= cursor->rules->from &&
	       cursor->now - cursor->wanted.items[cursor->shown].start >= threshold)
		show_next(cursor);
}

ALWAYS_INLINE uint32_t function_of(struct cursor *cursor, uint32_t id)
{
	uint32_t function = trace_function(cursor->stream.trace, id);

	if (__builtin_expect(function == FUNCTION_UNKNOWN, 0) && !cursor->lacks_names) {
		cursor->lacks_names = true;
		gaps_add(cursor->stream.pool->gaps, cursor->stream.thread,
			 "the names of some functions are missing");
	}
	return function;
}

/*
 * Where a stack was found with a harness on it, how many frames outside that merely started it: the
 * standard library's, and the main module.
 */
static size_t count_launchers(const struct trace *trace, const uint8_t *marks, const uint64_t *at,
			      const uint64_t *end)
{
	for (size_t count = 0; at < end; at++) {
		if (event_kind(*at) >= EVENT_SYNC)
			continue;
		if (event_kind(*at) != EVENT_INHERIT)
			break;

		uint32_t index = trace_function(trace, event_operand(*at));

		if (marks[index] & FILTER_HARNESS)
			return count;
		if (!(marks[index] & FILTER_STANDARD) &&
		    strcmp(trace->functions.items[index].name, "<module:" NAME_MAIN_MODULE ">") !=
			    0)
			break;
		count++;
	}
	return 0;
}

ALWAYS_INLINE void open_frame(struct cursor *cursor, uint64_t event, uint32_t function,
			      enum cost cost)
{
	static const uint8_t flags[4] = {
		[EVENT_RESUME] = WALK_RESUME, [EVENT_INHERIT] = WALK_INHERITED
	};
	const struct cursor_rules *rules = cursor->rules;
	uint32_t caller = innermost_state(cursor);
	unsigned marks = rules->marks[function];
	uint32_t own = 0;

	if (rules->has_harness && !cursor->levels.count && !cursor->stream.has_skipped)
		cursor->launchers = count_launchers(cursor->stream.trace, rules->marks,
						    cursor->stream.next, cursor->stream.end);
	if (rules->has_harness && cursor->levels.count < cursor->launchers &&
	    event_kind(event) == EVENT_INHERIT)
		marks |= FILTER_HARNESS;
	if ((rules->own_code || rules->has_harness) && (marks & FILTER_TRANSPARENT)) {
		own = caller & STATE_OWNERS;
	} else if (rules->has_harness && ((marks & FILTER_HARNESS) || ((marks & FILTER_STANDARD) &&
								       (caller & STATE_HARNESS)))) {
		own = STATE_HARNESS;
		marks |= SELECT_HIDE;
	} else if (rules->own_code) {
		own = cursor->stream.trace->functions.items[function].is_own ? STATE_OWN : 0;
		marks |= own || (caller & STATE_OWN) ? 0 : SELECT_HIDE;
	}
	if (cursor->now > rules->to)
		marks |= SELECT_NOT;

	uint32_t state = select_enter(&rules->select, caller & ~STATE_OWNERS, marks);

	cursor->levels.items[cursor->levels.count++] = (struct cursor_level){ state | own, cost };
	if (!(state & (SELECT_HIDDEN | SELECT_MERGED)))
		cursor->wanted.items[cursor->wanted.count++] = (struct cursor_frame){
			.start = cursor->now,
			.paid = cursor->net.paid,
			.lane = cursor->lane,
			.function = marks & SELECT_IMPORT ? FUNCTION_IMPORT : function,
			.flags = flags[event_kind(event)] &
				 ~(cursor->stream.has_skipped && cursor->now < rules->from
					   ? WALK_INHERITED
					   : 0),
		};
}

ALWAYS_INLINE void leave_lane(struct cursor *cursor)
{
	cursor->lane = cursor->lanes.items[--cursor->lanes.count].outer;
	cursor->lane_depth = cursor->lanes.count ? array_last(&cursor->lanes)->depth : 0;
}

ALWAYS_INLINE void close_frame(struct cursor *cursor, uint32_t how)
{
	if (__builtin_expect(cursor->levels.count == cursor->lane_depth, 0))
		leave_lane(cursor);
	if (cursor->levels.items[--cursor->levels.count].state & (SELECT_HIDDEN | SELECT_MERGED))
		return;

	/* However short it is so far, a call that never finished is of interest. */
	show_due(cursor, how == WALK_UNFINISHED ? 0 : cursor->rules->threshold);

	struct cursor_frame *frame = &cursor->wanted.items[--cursor->wanted.count];
	uint64_t end = cursor->now;

	if (cursor->shown <= cursor->wanted.count) {
		if (cursor->rules->keeps_values)
			values_free(frame->values);
		return;
	}
	if (end > cursor->rules->to) {
		end = cursor->rules->to;
		how = WALK_CUT_END;
	}

	struct walk_event *event = &cursor->events.items[cursor->events.count];
	uint64_t tracer = cursor->net.paid - frame->paid;
	uint64_t duration = end - frame->start - (cursor->rules->is_net ? tracer : 0);

	if (cursor->events.count++ && is_entry(&event[-1])) {
		how |= WALK_LEAF;
		event[-1].flags |= how;
		event[-1].duration = duration;
		event[-1].tracer = tracer;
	}
	*event = (struct walk_event){
		.time = end,
		.duration = duration,
		.self = duration - frame->inside,
		.tracer = tracer,
		.self_tracer = tracer - frame->tracer_inside,
		.function = frame->function,
		.depth = (uint32_t)--cursor->shown,
		.flags = frame->flags | how | WALK_EXIT,
		.lane = frame->lane,
	};
	set_values(cursor, frame->values);
	if (cursor->shown) {
		frame[-1].inside += duration;
		frame[-1].tracer_inside += tracer;
	}
}

void cursor_begin_waits(struct cursor *cursor)
{
	const struct cursor_rules *rules = cursor->rules;

	cursor->placing = (struct placing){
		.source = rules->waits,
		.context = rules->waits_context,
		.thread = cursor->stream.thread,
		.threshold = rules->threshold,
		.from = MAX(rules->from,
			    trace_time(cursor->stream.trace, cursor->stream.thread->first)),
		.to = rules->to,
	};
	placing_advance(&cursor->placing);
}

/* Where code is hidden for whose it is, a wait needs a frame that is shown to lie in. */
static bool wants_waits(const struct cursor *cursor)
{
	uint32_t state = innermost_state(cursor);

	if (!cursor->wanted.count && (cursor->rules->own_code || (state & STATE_HARNESS)))
		return false;
	return !(select_enter(&cursor->rules->select, state & ~STATE_OWNERS, 0) & SELECT_HIDDEN);
}

/* Shows the parts of the tracer's stretches that lie between these times. */
static void show_stretches(struct cursor *cursor, uint64_t since, uint64_t until)
{
	const struct cursor_rules *rules = cursor->rules;

	array_for_each(stretch, &cursor->stretches) {
		uint64_t start = MAX(MAX(stretch->start, since), rules->from);
		uint64_t end = MIN(MIN(stretch->end, until), rules->to);

		if (start >= end || end - start < rules->threshold || !wants_waits(cursor))
			continue;
		make_room(cursor, EVENTS_PER_STEP + 1);
		show_due(cursor, rules->threshold);
		cursor->events.items[cursor->events.count++] = (struct walk_event){
			.time = start,
			.duration = end - start,
			.depth = (uint32_t)cursor->shown,
			.flags = WALK_MARK | WALK_TRACER,
			.lane = cursor->lane,
		};
		set_values(cursor, NULL);
	}
}

/* Moves on to the time of the next event, and shows the waits and the stretches before it. */
static void show_waits(struct cursor *cursor, uint64_t until)
{
	uint64_t since = cursor->now, shown_until = since;
	uint64_t opened = cursor->wanted.count ? array_last(&cursor->wanted)->start : 0;

	cursor->now = until;
	for (struct walk_event event;
	     cursor->rules->waits &&
	     placing_take(&cursor->placing, since, until, opened, &event);) {
		if (!wants_waits(cursor))
			continue;
		show_stretches(cursor, shown_until, event.time);
		shown_until = event.time + event.duration;
		make_room(cursor, EVENTS_PER_STEP + 1);
		show_due(cursor, cursor->rules->threshold);

		/* An estimate that landed in calls that are too short so far goes before them. */
		if (cursor->shown < cursor->wanted.count) {
			event.time =
				MAX(cursor->wanted.items[cursor->shown].start, cursor->rules->from);
			event.duration = 0;
		}
		event.depth = (uint32_t)cursor->shown;
		event.lane = cursor->lane;
		cursor->events.items[cursor->events.count++] = event;
		set_values(cursor, NULL);
	}
	show_stretches(cursor, shown_until, until);
	cursor->stretches.count = 0;
}

/* The part of an interval's payment that falls within the time range. */
static uint64_t share_in_range(const struct cursor_rules *rules, uint64_t payment, uint64_t since,
			       uint64_t until)
{
	uint64_t start = MAX(since, rules->from), end = MIN(until, rules->to);

	return start < end
		       ? (uint64_t)((unsigned __int128)payment * (end - start) / (until - since))
		       : 0;
}

ALWAYS_INLINE void advance_to(struct cursor *cursor, uint64_t ticks)
{
	const struct cursor_rules *rules = cursor->rules;
	uint64_t time = trace_time(cursor->stream.trace, ticks);

	if (time <= cursor->now)
		return;

	uint64_t payment = net_clock_pay(&cursor->net, &cursor->prices, time - cursor->now);

	cursor->net.paid += cursor->now >= rules->from && time <= rules->to
				    ? payment
				    : share_in_range(rules, payment, cursor->now, time);
	if ((rules->waits && time > cursor->placing.wait.start) ||
	    (rules->keeps_tracer && cursor->stretches.count))
		show_waits(cursor, time);
	cursor->now = time;
}

/* An entry and an exit each have half of a frame's cost: a quarter on either side of the time. */
ALWAYS_INLINE void advance_at_cost(struct cursor *cursor, uint64_t event, enum cost cost)
{
	uint64_t quarter = cursor->prices.of[cost] / 4;

	cursor->net.debt += quarter;
	advance_to(cursor, event_ticks(event, cursor->stream.epoch));
	cursor->net.debt += quarter;
}

/* The calls around a mark are shown however short they are, as the recorder's -t keeps them. */
static void show_mark(struct cursor *cursor)
{
	const struct cursor_rules *rules = cursor->rules;
	uint32_t state = innermost_state(cursor);

	if ((state & SELECT_MUTED) || (rules->select.has_only && !(state & SELECT_INSIDE)) ||
	    cursor->now < rules->from || cursor->now > rules->to)
		return;
	show_due(cursor, 0);
	if (!rules->keeps_marks)
		return;
	cursor->events.items[cursor->events.count++] = (struct walk_event){
		.time = cursor->now,
		.text = (const char *)cursor->note.bytes.items,
		.depth = (uint32_t)cursor->shown,
		.flags = WALK_MARK,
		.lane = cursor->lane,
	};
	set_values(cursor, NULL);
}

static void add_values(struct cursor *cursor, uint32_t type)
{
	if (!cursor->rules->keeps_values || !cursor->levels.count ||
	    (innermost_state(cursor) & (SELECT_HIDDEN | SELECT_MERGED)))
		return;

	struct cursor_frame *frame = array_last(&cursor->wanted);

	if (frame->function == FUNCTION_IMPORT)
		return;
	if (!frame->values)
		frame->values = memory_zeroed(1, sizeof(*frame->values));

	byte_array *bytes = type == NOTE_ARGUMENTS ? &frame->values->arguments
			    : type == NOTE_RESULT  ? &frame->values->result
						   : &frame->values->backtrace;

	bytes->count = 0;
	array_append(bytes, cursor->note.bytes.items, cursor->note.size);
	if (cursor->shown == cursor->wanted.count && cursor->events.count &&
	    is_entry(array_last(&cursor->events)))
		set_values(cursor, frame->values);
}

/* The frame's entry has been held back, unless a signal handler came between. */
static void enter_task(struct cursor *cursor, uint32_t lane)
{
	if (!lane || lane == cursor->lane || cursor->levels.count <= cursor->lane_depth)
		return;

	bool is_wanted = !(innermost_state(cursor) & (SELECT_HIDDEN | SELECT_MERGED));
	bool is_shown = is_wanted && cursor->shown == cursor->wanted.count;

	if (is_shown && !(cursor->events.count && is_entry(array_last(&cursor->events))))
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
		advance_to(cursor, event_ticks(event, stream->epoch));
	if (kind == EVENT_TASK) {
		net_clock_charge(&cursor->net, &cursor->prices, COST_TASK, 1);
		enter_task(cursor, lanes_find(stream->trace, stream->thread, event_operand(event)));
	} else if (kind == EVENT_GREENLET && !cursor->levels.count) {
		cursor->lane = lanes_find(stream->trace, stream->thread, event_operand(event));
	} else if (kind == EVENT_NOTE && note_is_of_frame(event_note_type(event))) {
		net_clock_charge(&cursor->net, &cursor->prices, COST_VALUES, 1);
	}

	uint32_t type = note_has_word(event) ? note_add(&cursor->note, event) : 0;

	if (type == NOTE_MARK)
		show_mark(cursor);
	else if (note_is_of_frame(type))
		add_values(cursor, type);
}

static void keep_stretch(struct cursor *cursor, uint64_t end_ticks, uint64_t ticks)
{
	const struct trace *trace = cursor->stream.trace;
	uint64_t start_ticks = MAX(end_ticks - MIN(ticks, end_ticks), cursor->stream.thread->first);
	struct cursor_stretch stretch = { trace_time(trace, start_ticks),
					  trace_time(trace, end_ticks) };
	struct cursor_stretch *last =
		cursor->stretches.count ? array_last(&cursor->stretches) : NULL;

	if (last && (stretch.start < last->end || cursor->stretches.count == MAX_STRETCHES))
		last->end = MAX(last->end, stretch.end);
	else
		*array_add(&cursor->stretches) = stretch;
}

static void take_sync(struct cursor *cursor, uint64_t event)
{
	uint64_t values[2];

	cursor->last_sync = event_ticks(event, cursor->stream.epoch);
	net_clock_charge(&cursor->net, &cursor->prices, COST_SYNC, 1);
	if (!sync_words_take(&cursor->sync_words, event, values) ||
	    sync_type_of(event) != SYNC_TRACER)
		return;
	net_clock_charge(&cursor->net, &cursor->prices, COST_TICKS, values[0]);
	if (cursor->rules->keeps_tracer)
		keep_stretch(cursor, cursor->last_sync, values[0]);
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

ALWAYS_INLINE bool needs_own_step(enum event_kind kind)
{
	return kind > EVENT_EPOCH && kind < EVENT_SYNC;
}

ALWAYS_INLINE void take_entry(struct cursor *cursor, uint64_t event)
{
	uint32_t function = function_of(cursor, event_operand(event));
	enum cost cost = cursor->rules->costs[function];

	if (event_kind(event) >= EVENT_INHERIT)
		cost = NET_FREE;
	else if (event_kind(event) == EVENT_RESUME && cost == COST_CALL)
		cost = COST_RESUME;
	advance_at_cost(cursor, event, cost);
	open_frame(cursor, event, function, cost);
	show_due(cursor, cursor->rules->threshold);
}

ALWAYS_INLINE void take_exit(struct cursor *cursor, uint64_t event)
{
	static const uint8_t endings[4] = { 0, WALK_SUSPEND, WALK_RAISED, WALK_UNFINISHED };
	const struct stream *stream = &cursor->stream;
	enum event_kind kind = event_kind(event);
	enum cost cost = cursor->levels.count && kind != EVENT_ABANDON
				 ? array_last(&cursor->levels)->cost
				 : NET_FREE;

	if (kind == EVENT_RAISE && cost <= COST_RESUME)
		cursor->net.debt += cursor->prices.of[COST_RAISE];
	advance_at_cost(cursor, event, cost);
	if (cursor->levels.count) {
		close_frame(cursor, endings[kind - EVENT_RETURN]);
	} else if (!cursor->lacks_entries) {
		cursor->lacks_entries = true;
		threads_note_loss(stream->pool->gaps, stream->trace, stream->thread);
	}
}

ALWAYS_INLINE void take_events(struct cursor *cursor, const uint64_t *end)
{
	for (struct stream *stream = &cursor->stream; stream->next < end; stream->next++) {
		uint64_t event = *stream->next;

		if (event_opens(event))
			take_entry(cursor, event);
		else if (event_closes(event))
			take_exit(cursor, event);
		else if (needs_own_step(event_kind(event)))
			return;
		else
			take_aside(cursor, event);
	}
}

/* Works on copies, which the compiler can keep in registers, and specialises for no filter. */
static void step(struct cursor *cursor)
{
	size_t steps = MIN((size_t)(cursor->stream.end - cursor->stream.next), EVENTS_PER_STEP);
	const uint64_t *end = cursor->stream.next + steps;
	const struct cursor_rules *rules = cursor->rules;
	const struct cursor_rules plain = { .marks = rules->marks,
					    .costs = rules->costs,
					    .is_net = rules->is_net,
					    .to = UINT64_MAX };

	make_room(cursor, steps);
	if (needs_own_step(event_kind(*cursor->stream.next))) {
		take_other(cursor);
		return;
	}
	if (rules->select.has_only || rules->select.max_depth || rules->own_code ||
	    rules->has_harness || rules->keeps_values || rules->threshold || rules->from ||
	    rules->to != UINT64_MAX || rules->waits || rules->keeps_tracer) {
		take_events(cursor, end);
		return;
	}

	struct cursor copy = *cursor;

	copy.rules = &plain;
	take_events(&copy, end);
	copy.rules = rules;
	*cursor = copy;
}

static void unwind(struct cursor *cursor)
{
	size_t steps = MIN(cursor->levels.count, EVENTS_PER_STEP);

	make_room(cursor, steps);
	while (steps--)
		close_frame(cursor, cursor->outlasts ? WALK_CUT_END : WALK_UNFINISHED);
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
	*cursor->all_frames += cursor->levels.count - cursor->deepest;
	cursor->deepest = cursor->levels.count;
	if (*cursor->all_frames <= LIMIT_FRAMES)
		return;
	gaps_add(cursor->stream.pool->gaps, cursor->stream.thread,
		 "calls nest more than %u deep; the rest of a thread is not read", LIMIT_FRAMES);
	finish(cursor);
}

static void load_block(struct cursor *cursor)
{
	const struct thread *thread = cursor->stream.thread;
	enum stream_result result = stream_advance(&cursor->stream);

	if (result == STREAM_AFTER_LOSS) {
		advance_to(cursor, cursor->last_sync);
		cursor->unwinding = true;
		cursor->note.type = cursor->sync_words.count = 0;
	}
	net_clock_begin_block(&cursor->net, &cursor->prices, cursor->stream.pace);
	if (result != STREAM_END)
		return;

	/* Unless events are missing, what is still open was so until the process ended. */
	uint64_t end = cursor->last_sync;

	if (thread->process && !thread->identity.stopped &&
	    cursor->stream.position >= thread->chunks_end) {
		end = MAX(end, thread->process->end);
		cursor->outlasts = thread->process->has_left;
	}
	if (cursor->rules->waits && !cursor->levels.count)
		show_waits(cursor, UINT64_MAX);
	advance_to(cursor, end);
	finish(cursor);
}

static void free_values(struct cursor *cursor, size_t count)
{
	for (size_t i = 0; cursor->rules->keeps_values && i < count; i++)
		if (cursor->events.items[i].flags & WALK_EXIT)
			values_free(cursor->values.items[i]);
}

bool cursor_refill(struct cursor *cursor)
{
	free_values(cursor, cursor->ready);
	cursor->events.count -= cursor->ready;
	if (cursor->events.count) {
		cursor->events.items[0] = cursor->events.items[cursor->ready];
		set_values(cursor, array_last(&cursor->wanted)->values);
	}
	for (cursor->ready = 0; !cursor->ready && (cursor->unwinding || !cursor->finished);) {
		if (cursor->unwinding) {
			unwind(cursor);
		} else if (cursor->now > cursor->rules->to &&
			   cursor->shown == cursor->wanted.count) {
			finish(cursor);
		} else if (cursor->stream.next == cursor->stream.end) {
			load_block(cursor);
		} else {
			step(cursor);
			limit_depth(cursor);
		}

		/* Whether a last entry is a leaf's is not known yet. */
		cursor->ready = cursor->events.count;
		if (cursor->ready && is_entry(array_last(&cursor->events)))
			cursor->ready--;
	}
	return cursor->ready > 0;
}

void cursor_close(struct cursor *cursor)
{
	*cursor->all_frames -= cursor->deepest;
	stream_close(&cursor->stream);
	free_values(cursor, cursor->events.count);
	array_for_each(frame, &cursor->wanted)
		values_free(frame->values);
	free(cursor->values.items);
	free(cursor->note.bytes.items);
	free(cursor->lanes.items);
	free(cursor->stretches.items);
	free(cursor->levels.items);
	free(cursor->wanted.items);
	free(cursor->events.items);
}
