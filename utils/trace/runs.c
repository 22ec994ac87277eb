#include "utils/trace/runs.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A call, a resume, a return and a suspension have neither of these bits in their kind. */
#define UNUSUAL_KINDS 0xau

/* The other bits: one for an exit, and one for a resume or a suspension. */
#define EXIT_BIT 4u
#define YIELD_BIT 1u

/* recording_time() within an epoch, without a 128-bit product. Times before the origin are
 * negative. */
struct epoch_scale {
	int64_t start;
	uint64_t start_fraction;
	uint64_t tick_scale;
};

/* False if the epoch's times could overflow, as they do if a tick is longer than a nanosecond. */
static bool find_scale(struct epoch_scale *scale, const struct recording *recording, uint32_t epoch)
{
	if (recording->tick_scale > (uint64_t)1 << 32)
		return false;

	__int128 start =
		((__int128)event_ticks(0, epoch) - recording->origin) * recording->tick_scale +
		((__int128)recording->delay << 32);

	*scale = (struct epoch_scale){ (int64_t)(start >> 32), (uint32_t)start,
				       recording->tick_scale };
	return start >> 94 == 0 || start >> 94 == -1;
}

ALWAYS_INLINE int64_t time_of(const struct epoch_scale *scale, uint64_t word)
{
	return scale->start +
	       (int64_t)((scale->start_fraction + event_clock(word) * scale->tick_scale) >> 32);
}

/* What a loop needs. It is kept apart from the cursor so that it can be in registers. */
struct run {
	const struct recording *recording;
	const uint64_t *next;
	int64_t now;
	struct net_clock net;
	struct cursor_level *level;  /* the innermost */
	struct cursor_frame *frames; /* just past the innermost */
	struct walk_event *event;    /* the next */

	struct epoch_scale scale;
	int64_t latest;			  /* a later event is past the range, or after a wait */
	const struct cursor_level *floor; /* the outermost that may be closed */
	const struct net_prices *prices;
	uint64_t paid_mask; /* all ones, unless the run is before the range */
	uint64_t net_mask;  /* all ones for net times */
	uint32_t lane;
};

ALWAYS_INLINE bool begin(struct run *run, const struct cursor *cursor)
{
	const struct walk_rules *rules = cursor->rules;
	uint64_t latest = MIN(rules->to, INT64_MAX);

	if (rules->waits)
		latest = MIN(latest, cursor->placing.wait.start);
	if (cursor->now < rules->from)
		latest = MIN(latest, rules->from - 1);
	*run = (struct run){
		.recording = cursor->stream.recording,
		.next = cursor->stream.next,
		.now = (int64_t)cursor->now,
		.net = cursor->net,
		.level = array_last(&cursor->levels),
		.frames = cursor->wanted.items + cursor->wanted.count,
		.event = cursor->events.items + cursor->events.count,
		.latest = (int64_t)latest,
		.floor = cursor->levels.items + MAX(MAX(cursor->lane_depth, cursor->borrowed), 1),
		.prices = &cursor->prices,
		.paid_mask = cursor->now < rules->from ? 0 : UINT64_MAX,
		.net_mask = rules->is_net ? UINT64_MAX : 0,
		.lane = cursor->lane,
	};
	return cursor->now <= latest &&
	       find_scale(&run->scale, run->recording, cursor->stream.epoch);
}

ALWAYS_INLINE void finish(const struct run *run, struct cursor *cursor)
{
	cursor->stream.next = run->next;
	cursor->now = (uint64_t)run->now;
	cursor->net = run->net;
	cursor->levels.count = (size_t)(run->level + 1 - cursor->levels.items);
	cursor->wanted.count = (size_t)(run->frames - cursor->wanted.items);
	cursor->events.count = (size_t)(run->event - cursor->events.items);
}

ALWAYS_INLINE void advance(struct run *run, enum cost cost, uint64_t word, int64_t time)
{
	uint64_t quarter = run->prices->quarters[cost][word % EVENT_EPOCH];

	run->net.charged += quarter;
	if (time > run->now) {
		run->net.paid +=
			net_clock_pay(&run->net, run->prices, (uint64_t)(time - run->now)) &
			run->paid_mask;
		run->now = time;
	}
	run->net.charged += quarter;
}

/* Member by member: a compiler builds a whole struct on the stack, and stalls on copying it. */
ALWAYS_INLINE void open_frame(struct cursor_frame *frame, const struct run *run, uint32_t function,
			      uint32_t site, uint64_t word)
{
	frame->start = (uint64_t)run->now;
	frame->paid = run->net.paid;
	frame->inside.duration = frame->inside.tracer = 0;
	frame->function = function;
	frame->flags = (word & YIELD_BIT) * WALK_RESUME;
	frame->lane = run->lane;
	frame->site = site;
	frame->values = NULL;
}

ALWAYS_INLINE void add_entry(struct run *run, uint64_t time, uint32_t function, uint32_t site,
			     uint32_t flags)
{
	*run->event++ = (struct walk_event){ .time = time,
					     .function = function,
					     .depth = run->level->state / SELECT_LEVEL,
					     .flags = flags,
					     .lane = run->lane,
					     .site = site };
}

/* Adds the exit of a frame that `run` has left, or never entered. */
ALWAYS_INLINE void add_exit(struct run *run, const struct cursor_frame *frame, uint32_t how)
{
	uint64_t tracer = run->net.paid - frame->paid;
	uint64_t duration = (uint64_t)run->now - frame->start - (tracer & run->net_mask);

	*run->event++ = (struct walk_event){
		.time = (uint64_t)run->now,
		.duration = duration,
		.self = duration - frame->inside.duration,
		.tracer = tracer,
		.self_tracer = tracer - frame->inside.tracer,
		.function = frame->function,
		.depth = run->level->state / SELECT_LEVEL,
		.flags = frame->flags | how | WALK_EXIT,
		.lane = frame->lane,
		.site = frame->site,
	};
	run->frames[-1].inside.duration += duration;
	run->frames[-1].inside.tracer += tracer;
}

/* An entry and the exit after it need no place on the stacks. */
ALWAYS_INLINE void take_leaf(struct run *run, uint32_t function, uint32_t site, enum cost cost,
			     uint64_t entry)
{
	uint64_t exit = *run->next++;
	struct cursor_frame frame;

	open_frame(&frame, run, function, site, entry);
	frame.flags |= WALK_LEAF | (exit & YIELD_BIT) * WALK_SUSPEND;
	add_entry(run, frame.start, function, site, frame.flags);
	advance(run, cost, exit, time_of(&run->scale, exit));
	add_exit(run, &frame, 0);
	run->event[-2].duration = run->event[-1].duration;
	run->event[-2].tracer = run->event[-1].tracer;
}

ALWAYS_INLINE void take_plain_entry(struct run *run, struct plain_id id, int64_t time,
				    const uint64_t *end)
{
	uint32_t function = id.function_and_cost / PLAIN_COSTS;
	enum cost cost = id.function_and_cost % PLAIN_COSTS;
	uint64_t word = *run->next++;

	advance(run, cost, word, time);
	if (run->next < end && (*run->next & (UNUSUAL_KINDS | EXIT_BIT)) == EXIT_BIT &&
	    time_of(&run->scale, *run->next) <= run->latest) {
		take_leaf(run, function, id.site, cost, word);
		return;
	}
	open_frame(run->frames++, run, function, id.site, word);
	add_entry(run, (uint64_t)run->now, function, id.site, (word & YIELD_BIT) * WALK_RESUME);
	run->level[1] = (struct cursor_level){ run->level->state + SELECT_LEVEL, cost };
	run->level++;
}

ALWAYS_INLINE void take_plain(struct run *run, const struct walk_rules *rules, uint32_t max_depth,
			      const uint64_t *end)
{
	const struct plain_id *plain_ids = rules->plain_ids + run->recording->ids_before;
	size_t id_count = run->recording->id_count;

	run->paid_mask = UINT64_MAX;
	while (run->next < end) {
		uint64_t word = *run->next;
		int64_t time = time_of(&run->scale, word);
		uint32_t id = event_operand(word);

		if ((word & UNUSUAL_KINDS) || time > run->latest)
			break;
		if (!(word & EXIT_BIT)) {
			if (id >= id_count || !plain_ids[id].function_and_cost ||
			    (max_depth && run->level->state / SELECT_LEVEL >= max_depth))
				break;
			take_plain_entry(run, plain_ids[id], time, end);
			continue;
		}
		if (run->level < run->floor || (run->level[-1].state & PLAIN_UNLESS))
			break;
		advance(run, run->level->cost, word, time);
		run->level--;
		add_exit(run, --run->frames, (word & YIELD_BIT) * WALK_SUSPEND);
		run->next++;
	}
}

void runs_take_plain(struct cursor *cursor, const uint64_t *end)
{
	const struct walk_rules *rules = cursor->rules;
	struct run run;

	/*
	 * An entry that is already there may turn out to be a leaf's, which the loop cannot mend.
	 */
	if (!begin(&run, cursor) ||
	    (event_closes(*run.next) && cursor->events.count && frames_is_entry(run.event - 1)))
		return;

	/* The usual case gets a loop of its own, in which these are constants. */
	if (run.latest == INT64_MAX && !run.lane && !rules->select.max_depth) {
		run.latest = INT64_MAX;
		run.lane = 0;
		take_plain(&run, rules, 0, end);
	} else {
		take_plain(&run, rules, rules->select.max_depth, end);
	}
	finish(&run, cursor);
	cursor->shown = cursor->wanted.count;
}

ALWAYS_INLINE bool take_unseen_entry(struct run *run, const struct walk_rules *rules, int64_t time,
				     uint64_t threshold)
{
	uint32_t function = recording_function(run->recording, event_operand(*run->next));
	uint32_t state = frames_select(rules, run->level->state, function, rules->marks[function]);

	if (function == FUNCTION_UNKNOWN || function == rules->call.function ||
	    !((state & STATE_UNWANTED) || threshold))
		return false;
	advance(run, rules->costs[function], *run->next, time);
	*++run->level = (struct cursor_level){ state, rules->costs[function] };
	if (!(state & STATE_UNWANTED))
		open_frame(run->frames++, run, frames_shown_as(rules, function),
			   recording_site(run->recording, event_operand(*run->next)), *run->next);
	return true;
}

ALWAYS_INLINE bool take_unseen_exit(struct run *run, const struct cursor_frame *unshown,
				    int64_t time, uint64_t threshold)
{
	if (run->level < run->floor)
		return false;
	if (!(run->level->state & STATE_UNWANTED)) {
		if (run->frames == unshown || (run->frames[-1].flags & WALK_HAS_AWAIT) ||
		    (uint64_t)MAX(time, run->now) - run->frames[-1].start >= threshold)
			return false;
		run->frames--;
	}
	advance(run, run->level->cost, *run->next, time);
	run->level--;
	return true;
}

void runs_take_unseen(struct cursor *cursor, const uint64_t *end)
{
	const struct walk_rules *rules = cursor->rules;
	const struct cursor_frame *unshown = cursor->wanted.items + cursor->shown;
	bool is_early = cursor->now < rules->from;
	uint64_t threshold = is_early ? UINT64_MAX : rules->threshold;
	struct run run;

	if (!begin(&run, cursor))
		return;
	for (; run.next < end && !(*run.next & UNUSUAL_KINDS); run.next++) {
		int64_t time = time_of(&run.scale, *run.next);

		if (time > run.latest ||
		    !(*run.next & EXIT_BIT ? take_unseen_exit(&run, unshown, time, threshold)
					   : take_unseen_entry(&run, rules, time, threshold)))
			break;
	}
	finish(&run, cursor);
	frames_show_due(cursor, rules->threshold);
}
