#include "utils/trace/intervals.h"

#include "utils/trace/frames.h"

/* In one interval. Any more are joined to the last. */
#define MAX_STRETCHES 64

void intervals_begin_waits(struct cursor *cursor)
{
	const struct walk_rules *rules = cursor->rules;

	cursor->placing = (struct placing){
		.source = rules->waits,
		.context = rules->waits_context,
		.thread = cursor->stream.thread,
		.threshold = rules->threshold,
		.from = MAX(rules->from,
			    recording_time(cursor->stream.recording, cursor->stream.thread->first)),
		.to = rules->to,
	};
	placing_advance(&cursor->placing);
}

/* Where code is hidden for whose it is, a wait needs a frame that is shown to lie in. */
static bool wants_waits(const struct cursor *cursor)
{
	uint32_t state = frames_state(cursor);

	if (state == STATE_OUTSIDE || !frames_admit_marks(cursor))
		return false;
	if (!cursor->wanted.count && (cursor->rules->own_code || (state & STATE_HARNESS)))
		return false;
	return !(select_enter(&cursor->rules->select, state & ~STATE_OWNERS, 0) & SELECT_HIDDEN);
}

/* Shows the parts of the tracer's stretches that lie between these times. */
static void show_stretches(struct cursor *cursor, uint64_t since, uint64_t until)
{
	const struct walk_rules *rules = cursor->rules;

	array_for_each(stretch, &cursor->stretches) {
		uint64_t start = MAX(MAX(stretch->start, since), rules->from);
		uint64_t end = MIN(MIN(stretch->end, until), rules->to);

		if (start >= end || end - start < rules->threshold || !wants_waits(cursor))
			continue;
		frames_make_room(cursor, EVENTS_PER_STEP + 1);
		frames_show_due(cursor, rules->threshold);
		cursor->events.items[cursor->events.count++] = (struct walk_event){
			.time = start,
			.duration = end - start,
			.depth = (uint32_t)cursor->shown,
			.flags = WALK_MARK | WALK_TRACER,
			.lane = cursor->lane,
		};
		frames_set_values(cursor, NULL);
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
		frames_make_room(cursor, EVENTS_PER_STEP + 1);
		frames_show_due(cursor, cursor->rules->threshold);

		/* An estimate that landed in calls that are too short so far goes before them. */
		if (cursor->shown < cursor->wanted.count) {
			event.time =
				MAX(cursor->wanted.items[cursor->shown].start, cursor->rules->from);
			event.duration = 0;
		}
		event.depth = (uint32_t)cursor->shown;
		event.lane = cursor->lane;
		cursor->events.items[cursor->events.count++] = event;
		frames_set_values(cursor, NULL);
	}
	show_stretches(cursor, shown_until, until);
	cursor->stretches.count = 0;
}

/* The part of an interval's payment that falls within the time range. */
static uint64_t share_in_range(const struct walk_rules *rules, uint64_t payment, uint64_t since,
			       uint64_t until)
{
	uint64_t start = MAX(since, rules->from), end = MIN(until, rules->to);

	return start < end
		       ? (uint64_t)((unsigned __int128)payment * (end - start) / (until - since))
		       : 0;
}

static void show_payment(struct cursor *cursor, uint64_t until, uint64_t payment)
{
	frames_make_room(cursor, EVENTS_PER_STEP + 1);
	cursor->events.items[cursor->events.count++] = (struct walk_event){
		.time = cursor->now,
		.duration = until - cursor->now,
		.tracer = payment,
		.depth = (uint32_t)cursor->shown,
		.flags = WALK_MARK | WALK_PAYMENT,
	};
	frames_set_values(cursor, NULL);
}

void intervals_advance(struct cursor *cursor, uint64_t ticks)
{
	const struct walk_rules *rules = cursor->rules;
	uint64_t time = recording_time(cursor->stream.recording, ticks);

	if (time <= cursor->now)
		return;

	uint64_t payment =
		net_clock_pay(&cursor->net, &cursor->prices, MIN(time - cursor->now, INT64_MAX));

	if (cursor->now < rules->from || time > rules->to)
		payment = share_in_range(rules, payment, cursor->now, time);
	cursor->net.paid += payment;
	if (rules->keeps_payments && payment)
		show_payment(cursor, time, payment);
	if (cursor->stretches.count || (rules->waits && time > cursor->placing.wait.start))
		show_waits(cursor, time);
	cursor->now = time;
}

void intervals_add_stretch(struct cursor *cursor, uint64_t end_ticks, uint64_t ticks)
{
	uint64_t start_ticks = MAX(end_ticks - MIN(ticks, end_ticks), cursor->stream.thread->first);
	struct cursor_stretch stretch = { recording_time(cursor->stream.recording, start_ticks),
					  recording_time(cursor->stream.recording, end_ticks) };
	struct cursor_stretch *last =
		cursor->stretches.count ? array_last(&cursor->stretches) : NULL;

	if (stretch.end - stretch.start < cursor->rules->shortest_stretch)
		return;
	if (last && (stretch.start < last->end || cursor->stretches.count == MAX_STRETCHES))
		last->end = MAX(last->end, stretch.end);
	else
		*array_add(&cursor->stretches) = stretch;
}

void intervals_finish(struct cursor *cursor, uint64_t ticks)
{
	if (cursor->rules->waits && !cursor->levels.count)
		show_waits(cursor, UINT64_MAX);
	intervals_advance(cursor, ticks);
}
