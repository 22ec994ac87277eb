#include "utils/trace/nesting.h"

#include "utils/trace/frames.h"
#include "utils/trace/intervals.h"
#include "utils/trace/logical_store.h"

static const struct logical *logical_of(const struct cursor *cursor)
{
	return cursor->stream.trace->logical;
}

static struct cursor_strand *add_strand(struct cursor *cursor, uint32_t number)
{
	const struct logical_strand *strand = &logical_of(cursor)->strands.items[number];

	*array_add(&cursor->strands) = (struct cursor_strand){ .number = number,
							       .segment = strand->first_segment,
							       .nest = strand->first_nest };
	return array_last(&cursor->strands);
}

void nesting_begin(struct cursor *cursor)
{
	uint32_t own = logical_strand_of(cursor->stream.trace, cursor->stream.thread);

	if (own && cursor->rules->awaits)
		add_strand(cursor, own);
}

/* The strand's next nest, or NULL. */
static const struct logical_nest *next_nest(const struct logical *logical,
					    const struct cursor_strand *place)
{
	return place->nest && place->nest < logical->nests.count &&
			       logical->nests.items[place->nest].host == place->number
		       ? &logical->nests.items[place->nest]
		       : NULL;
}

static const struct logical_nest *due_nest(const struct logical *logical,
					   const struct cursor_strand *place)
{
	const struct logical_nest *nest = next_nest(logical, place);

	return nest && (nest->position <= place->position || !place->segment) ? nest : NULL;
}

static void set_runner(struct cursor *cursor)
{
	uint32_t number = array_last(&cursor->strands)->number;

	cursor->runner = &cursor->stream.trace->threads
				  .items[logical_of(cursor)->strands.items[number].thread];
}

bool nesting_ends_batch(const struct cursor *cursor)
{
	const struct logical *logical = logical_of(cursor);
	const struct cursor_strand *place = array_last(&cursor->strands);
	const struct logical_nest *nest = due_nest(logical, place);
	uint32_t next = nest					       ? nest->strand
			: !place->segment && cursor->strands.count > 1 ? place[-1].number
								       : place->number;

	if (cursor->rules->keeps_strands)
		return next != place->number;
	return logical->strands.items[next].thread != logical->strands.items[place->number].thread;
}

static uint64_t within_range(const struct walk_rules *rules, uint64_t time)
{
	return MIN(MAX(time, rules->from), rules->to);
}

static void set_pace(struct cursor *cursor, struct pace pace)
{
	cursor->stream.pace = pace;
	net_clock_begin_block(&cursor->net, &cursor->prices, pace);
}

static bool leads_to_target(const struct walk_rules *rules, const struct logical_nest *nest)
{
	return !rules->targets || rules->leading_strands[nest->strand];
}

static bool is_wanted(const struct cursor *cursor, const struct logical_nest *nest)
{
	const struct walk_rules *rules = cursor->rules;
	const struct logical_strand *strand = &logical_of(cursor)->strands.items[nest->strand];
	uint64_t start = recording_time(cursor->stream.recording, strand->start);
	uint64_t end = recording_time(cursor->stream.recording, strand->end);

	return end - start >= rules->threshold && end >= rules->from && start <= rules->to &&
	       !(frames_state(cursor) & SELECT_MUTED) && leads_to_target(rules, nest) &&
	       (!cursor->wanted.count ||
		recording_time(cursor->stream.recording, nest->time) >= rules->from);
}

/* An <await> may be too short or too late to be shown, and the work in it not. */
static void show_host(struct cursor *cursor, const struct logical_nest *nest)
{
	intervals_advance(cursor, nest->time);
	frames_make_room(cursor, 0);
	while (cursor->shown < cursor->wanted.count) {
		struct cursor_frame *frame = &cursor->wanted.items[cursor->shown];

		frame->start = MIN(frame->start, cursor->rules->to);
		frames_show_next(cursor);
	}
}

static void enter_nest(struct cursor *cursor, const struct logical_nest *nest)
{
	const struct logical_strand *strand = &logical_of(cursor)->strands.items[nest->strand];

	add_strand(cursor, nest->strand)->host = (struct cursor_host){
		.now = cursor->now,
		.net = cursor->net,
		.inside = cursor->shown ? array_last(&cursor->wanted)->inside
					: (struct cursor_inside){ 0 },
		.covered = recording_nanoseconds(cursor->stream.recording, nest->covered),
		.levels = cursor->levels.count,
		.epoch = cursor->stream.epoch,
		.pace = cursor->stream.pace,
		.lane = cursor->lane,
	};
	cursor->now = recording_time(cursor->stream.recording, strand->start);
	cursor->net = (struct net_clock){ .paid = cursor->net.paid };
	cursor->stream.epoch = 0;
	cursor->lane = strand->lane;
	set_runner(cursor);
}

/* Keeps so much more of the innermost wanted frame's time out of its self time, if it has any. */
static void take_from_self(struct cursor *cursor, uint64_t time)
{
	const struct walk_rules *rules = cursor->rules;

	if (!cursor->wanted.count)
		return;

	struct cursor_frame *frame = array_last(&cursor->wanted);
	uint64_t so_far = within_range(rules, cursor->now) - within_range(rules, frame->start);

	so_far -= rules->is_net ? MIN(so_far, cursor->net.paid - frame->paid) : 0;
	frame->inside.duration = MIN(frame->inside.duration + time, so_far);
}

static void leave_nest(struct cursor *cursor)
{
	const struct cursor_host *host = &cursor->strands.items[--cursor->strands.count].host;
	uint64_t shown = 0;

	/* Only a damaged trace, or a failing temporary file, leaves a frame open. */
	frames_make_room(cursor, cursor->levels.count);
	while (cursor->levels.count > host->levels)
		frames_close(cursor, WALK_UNFINISHED);
	if (cursor->wanted.count) {
		shown = array_last(&cursor->wanted)->inside.duration - host->inside.duration;
		array_last(&cursor->wanted)->inside = host->inside;
	}
	cursor->now = host->now;
	cursor->net = host->net;
	cursor->stream.epoch = host->epoch;
	cursor->lane = host->lane;
	set_pace(cursor, host->pace);
	set_runner(cursor);
	take_from_self(cursor, MIN(shown, host->covered));
}

static bool read_words(struct cursor *cursor, struct cursor_strand *place)
{
	struct logical *logical = cursor->stream.trace->logical;
	const struct logical_segment *segment = &logical->segments.items[place->segment];
	const struct logical_nest *nest = next_nest(logical, place);
	struct stream *stream = &cursor->stream;
	size_t count = MIN(segment->words - place->taken,
			   nest ? nest->position - place->position : SIZE_MAX);

	if (!spool_read(&logical->spool, array_reserve(&stream->words, count),
			count * sizeof(uint64_t),
			segment->offset + place->taken * sizeof(uint64_t))) {
		gaps_add(stream->pool->gaps, NULL, "%s", logical->error.text);
		return false;
	}
	stream->next = stream->words.items;
	stream->end = stream->next + count;
	place->position += count;
	place->taken += (uint32_t)count;
	if (place->taken == segment->words) {
		place->segment = segment->next;
		place->taken = 0;
	}
	return true;
}

bool nesting_advance(struct cursor *cursor)
{
	struct cursor_strand *place = array_last(&cursor->strands);
	const struct logical_nest *nest = due_nest(logical_of(cursor), place);

	if (nest) {
		bool enters = is_wanted(cursor, nest);

		if (enters)
			show_host(cursor, nest);
		if (cursor->events.count && nesting_ends_batch(cursor))
			return true;
		place->nest++;
		if (enters)
			enter_nest(cursor, nest);
		return true;
	}
	if (place->segment)
		return read_words(cursor, place);
	if (cursor->strands.count == 1)
		return false;
	leave_nest(cursor);
	return true;
}

static void begin_await(struct cursor *cursor)
{
	frames_open(cursor, EVENT_CALL, cursor->stream.trace->await_function, 0);
	frames_show_due(cursor, cursor->rules->threshold);
	if (cursor->wanted.count)
		array_last(&cursor->wanted)->flags |= WALK_HAS_AWAIT;
}

void nesting_take(struct cursor *cursor, uint64_t word)
{
	const struct walk_rules *rules = cursor->rules;
	uint64_t since = cursor->now, paid = cursor->net.paid;

	if (event_operand(word) == LOGICAL_PACE) {
		struct pace pace;

		memcpy(&pace, &(uint32_t){ event_clock(word) }, sizeof(pace));
		set_pace(cursor, pace);
		return;
	}
	intervals_advance(cursor, event_ticks(word, cursor->stream.epoch));
	if (event_operand(word) == LOGICAL_TAKE_BACK)
		take_from_self(cursor, within_range(rules, cursor->now) -
					       within_range(rules, since) -
					       (rules->is_net ? cursor->net.paid - paid : 0));
	else if (event_operand(word) == LOGICAL_BEGIN_AWAIT)
		begin_await(cursor);
	else if (event_operand(word) == LOGICAL_OUTLAST && cursor->levels.count)
		frames_close(cursor, WALK_CUT_END);
}
