#include "utils/trace/frames.h"

#include "utils/format/name.h"
#include "utils/trace/heap_frames.h"

size_t frames_count_launchers(const struct walk_rules *rules, const struct stream *stream)
{
	const struct trace *trace = rules->trace;
	const uint8_t *marks = rules->marks;
	size_t count = 0;

	for (const uint64_t *at = stream->next; at < stream->end; at++) {
		if (event_kind(*at) >= EVENT_SYNC)
			continue;
		if (event_kind(*at) != EVENT_INHERIT)
			break;

		uint32_t index = recording_function(stream->recording, event_operand(*at));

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

static bool is_asked_for(struct cursor *cursor, enum event_kind kind, uint32_t function)
{
	const struct call_id *call = &cursor->rules->call;

	return function == call->function && function && kind == EVENT_CALL &&
	       cursor->now == call->start &&
	       cursor->runner == &cursor->stream.trace->threads.items[call->thread] &&
	       cursor->twins++ == call->twin;
}

static uint32_t state_of_entry(struct cursor *cursor, enum event_kind kind, uint32_t function)
{
	const struct walk_rules *rules = cursor->rules;
	unsigned marks = rules->marks[function];

	if (rules->has_harness && !cursor->levels.count && !cursor->stream.has_skipped &&
	    !cursor->is_warming)
		cursor->launchers = frames_count_launchers(rules, &cursor->stream);
	if (cursor->levels.count < cursor->launchers && kind == EVENT_INHERIT)
		marks |= FILTER_HARNESS;

	/* In the logical tree, work that began in time may lie in a frame that began too late. */
	if (cursor->now > rules->to && !cursor->strands.count)
		marks |= SELECT_NOT;
	return frames_select(rules, is_asked_for(cursor, kind, function) ? 0 : frames_state(cursor),
			     function, marks);
}

void frames_show_paths(struct cursor *cursor, uint64_t threshold)
{
	while (cursor->target && (cursor->target <= cursor->shown ||
				  frames_is_due(cursor, cursor->target - 1, threshold))) {
		while (cursor->shown < cursor->target)
			frames_show_next(cursor);
		cursor->target = 0;
		for (size_t i = cursor->shown; i < cursor->wanted.count && !cursor->target; i++)
			if (cursor->rules->targets[cursor->wanted.items[i].function])
				cursor->target = i + 1;
	}
}

/* For the frame that was just opened. If it is hidden or too deep, its callers still lead to it. */
static void look_for_target(struct cursor *cursor, uint32_t function, uint32_t state)
{
	const struct walk_rules *rules = cursor->rules;
	bool is_in_range = cursor->now >= rules->from && cursor->now <= rules->to;

	if (!cursor->excluded && (rules->marks[function] & SELECT_NOT))
		cursor->excluded = cursor->levels.count;
	if (rules->targets[function] && !cursor->excluded && !cursor->target &&
	    (is_in_range || !(state & STATE_UNWANTED)))
		cursor->target = cursor->wanted.count;
}

void frames_open(struct cursor *cursor, enum event_kind kind, uint32_t function, uint32_t site)
{
	static const uint8_t flags[4] = {
		[EVENT_RESUME] = WALK_RESUME, [EVENT_INHERIT] = WALK_INHERITED
	};
	const struct walk_rules *rules = cursor->rules;
	uint32_t state = state_of_entry(cursor, kind, function);
	bool is_free = kind == EVENT_INHERIT && !cursor->is_warming;

	cursor->levels.items[cursor->levels.count++] =
		(struct cursor_level){ state, is_free ? NET_FREE : rules->costs[function] };
	if (!(state & STATE_UNWANTED))
		cursor->wanted.items[cursor->wanted.count++] = (struct cursor_frame){
			.start = cursor->now,
			.paid = cursor->net.paid,
			.lane = cursor->lane,
			.site = site,
			.function = frames_shown_as(rules, function),
			.flags = flags[kind] &
				 ~(cursor->stream.has_skipped && cursor->now < rules->from
					   ? WALK_INHERITED
					   : 0),
		};
	if (rules->targets)
		look_for_target(cursor, function, state);
}

static void leave_lane(struct cursor *cursor)
{
	cursor->lane = cursor->lanes.items[--cursor->lanes.count].outer;
	cursor->lane_depth = cursor->lanes.count ? array_last(&cursor->lanes)->depth : 0;
}

void frames_add_empty_exit(struct cursor *cursor, size_t depth)
{
	cursor->events.items[cursor->events.count++] = (struct walk_event){
		.time = MIN(cursor->now, cursor->rules->to),
		.function = cursor->wanted.items[depth].function,
		.depth = (uint32_t)depth,
		.flags = WALK_EXIT | WALK_CUT_START | WALK_ELSEWHERE,
		.site = cursor->wanted.items[depth].site,
	};
}

static void add_exit(struct cursor *cursor, struct cursor_frame *frame, uint32_t how)
{
	struct walk_event *event = &cursor->events.items[cursor->events.count];
	uint64_t end = MIN(cursor->now, cursor->rules->to);
	uint64_t tracer = cursor->net.paid - frame->paid;
	uint64_t duration = end - frame->start - (cursor->rules->is_net ? tracer : 0);

	if (end < cursor->now)
		how = WALK_CUT_END;
	if (cursor->events.count++ && frames_is_entry(&event[-1])) {
		how |= WALK_LEAF;
		event[-1].flags |= how;
		event[-1].duration = duration;
		event[-1].tracer = tracer;
	}
	*event = (struct walk_event){
		.time = end,
		.duration = duration,
		.self = duration - frame->inside.duration,
		.tracer = tracer,
		.self_tracer = tracer - frame->inside.tracer,
		.function = frame->function,
		.depth = (uint32_t)cursor->shown,
		.flags = frame->flags | how | WALK_EXIT,
		.lane = frame->lane,
		.site = frame->site,
	};
	frames_set_values(cursor, frame->values);
	if (cursor->shown) {
		frame[-1].inside.duration += duration;
		frame[-1].inside.tracer += tracer;
	}
}

/* The cursor that opened the frame will work out its figures from this. */
static struct cursor_ending *note_ending(struct cursor *cursor, uint32_t how)
{
	cursor->borrowed--;
	*array_add(&cursor->endings) =
		(struct cursor_ending){ .time = cursor->now, .paid = cursor->net.paid, .how = how };
	return array_last(&cursor->endings);
}

void frames_close(struct cursor *cursor, uint32_t how)
{
	struct cursor_ending *ending =
		cursor->levels.count == cursor->borrowed ? note_ending(cursor, how) : NULL;

	if (cursor->levels.count == cursor->lane_depth)
		leave_lane(cursor);
	if (cursor->levels.count == cursor->excluded)
		cursor->excluded = 0;
	if (cursor->levels.items[--cursor->levels.count].state & STATE_UNWANTED)
		return;

	/* However short it is so far, a call that never finished is of interest. */
	frames_show_due(cursor, how == WALK_UNFINISHED ? 0 : cursor->rules->threshold);

	struct cursor_frame *frame = &cursor->wanted.items[--cursor->wanted.count];

	if (frame->values)
		heap_frames_pass_on(cursor, frame, cursor->shown > cursor->wanted.count);
	if (cursor->target > cursor->wanted.count)
		cursor->target = 0;
	if (cursor->shown <= cursor->wanted.count) {
		struct values *values = frame->values;

		if (cursor->wanted.count && cursor->now >= cursor->rules->from &&
		    frame->start <= cursor->rules->to)
			frame[-1].flags |= frame->flags & WALK_HAS_AWAIT;
		if (values && !cursor->levels.count)
			heap_frames_keep_outside(cursor, frame);
		if (values)
			values_free(values);
		return;
	}
	cursor->shown--;
	if (!ending) {
		add_exit(cursor, frame, how);
		return;
	}
	ending->inside = frame->inside;
	ending->is_shown = true;
	frames_add_empty_exit(cursor, cursor->shown);
}
