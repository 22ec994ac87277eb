#include "utils/trace/plain.h"

/* A call, a resume, a return and a suspension have neither of these bits in their kind. */
#define UNUSUAL_KINDS 0xau

/* The other bits: one for an exit, and one for a resume or a suspension. */
#define EXIT_BIT 4u
#define YIELD_BIT 1u

/* trace_time() within an epoch, without a 128-bit product. Times before the origin are negative. */
struct epoch_scale {
	int64_t start;
	uint64_t start_fraction;
	uint64_t tick_scale;
};

/* False if the epoch's times could overflow, as they do if a tick is longer than a nanosecond. */
static bool find_scale(struct epoch_scale *scale, const struct trace *trace, uint32_t epoch)
{
	if (trace->tick_scale > (uint64_t)1 << 32)
		return false;

	__int128 start = ((__int128)event_ticks(0, epoch) - trace->origin) * trace->tick_scale;

	*scale = (struct epoch_scale){ (int64_t)(start >> 32), (uint32_t)start, trace->tick_scale };
	return start >> 94 == 0 || start >> 94 == -1;
}

static inline int64_t time_of(const struct epoch_scale *scale, uint64_t word)
{
	return scale->start +
	       (int64_t)((scale->start_fraction + event_clock(word) * scale->tick_scale) >> 32);
}

/* What the loop needs. It is kept apart from the cursor so that it can be in registers. */
struct run {
	int64_t now;
	struct net_clock net;
	struct cursor_level *level; /* these two are the innermost */
	struct cursor_frame *frame;
	struct walk_event *event; /* the next */

	const struct net_prices *prices;
	uint64_t net_mask; /* all ones for net times */
	uint32_t lane;
};

static inline void advance(struct run *run, enum cost cost, uint64_t word, int64_t time)
{
	uint64_t quarter = run->prices->quarters[cost][word % EVENT_EPOCH];

	run->net.charged += quarter;
	if (time > run->now) {
		run->net.paid += net_clock_pay(&run->net, run->prices, (uint64_t)(time - run->now));
		run->now = time;
	}
	run->net.charged += quarter;
}

static inline void enter(struct run *run, uint32_t function, uint32_t flags, enum cost cost)
{
	uint32_t state = run->level->state;
	struct cursor_frame *frame = ++run->frame;

	*++run->level = (struct cursor_level){ state + SELECT_LEVEL, cost };
	frame->start = (uint64_t)run->now;
	frame->paid = run->net.paid;
	frame->inside = (struct cursor_inside){ 0 };
	frame->function = function;
	frame->flags = flags;
	frame->lane = run->lane;
	frame->values = NULL;
	*run->event++ = (struct walk_event){ .time = (uint64_t)run->now,
					     .function = function,
					     .depth = state / SELECT_LEVEL,
					     .flags = flags,
					     .lane = run->lane };
}

/* Adds the exit of a frame that `run` has left, or never entered. */
static inline void add_exit(struct run *run, const struct cursor_frame *frame, uint32_t how)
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
	};
	run->frame->inside.duration += duration;
	run->frame->inside.tracer += tracer;
}

/* An entry and the exit after it need no place on the stacks. */
static inline void take_leaf(struct run *run, uint32_t function, uint32_t flags, enum cost cost,
			     uint64_t exit, int64_t time)
{
	struct cursor_frame frame = {
		.start = (uint64_t)run->now,
		.paid = run->net.paid,
		.function = function,
		.flags = flags | WALK_LEAF | (exit & YIELD_BIT) * WALK_SUSPEND,
		.lane = run->lane,
	};
	struct walk_event *entry = run->event++;

	advance(run, cost, exit, time);
	add_exit(run, &frame, 0);
	*entry = (struct walk_event){
		.time = frame.start,
		.duration = entry[1].duration,
		.tracer = entry[1].tracer,
		.function = function,
		.depth = entry[1].depth,
		.flags = frame.flags,
		.lane = run->lane,
	};
}

static inline bool is_plain_exit(uint64_t word)
{
	return (word & (UNUSUAL_KINDS | EXIT_BIT)) == EXIT_BIT;
}

bool plain_take(struct cursor *cursor, const uint64_t *end)
{
	const struct walk_rules *rules = cursor->rules;
	const uint64_t *next = cursor->stream.next;
	const uint32_t *const plain_ids = rules->plain_ids;
	const size_t id_count = rules->trace->id_count;
	const int64_t latest = (int64_t)MIN(MIN(rules->to, INT64_MAX),
					    rules->waits ? cursor->placing.wait.start : UINT64_MAX);
	const uint64_t deepest_state = rules->select.max_depth
					       ? (uint64_t)rules->select.max_depth * SELECT_LEVEL
					       : UINT64_MAX;
	const struct cursor_level *const floor =
		cursor->levels.items + MAX(MAX(cursor->lane_depth, cursor->borrowed), 1);
	struct epoch_scale scale;
	struct run run = {
		.now = (int64_t)cursor->now,
		.net = cursor->net,
		.level = array_last(&cursor->levels),
		.frame = array_last(&cursor->wanted),
		.event = cursor->events.items + cursor->events.count,
		.prices = &cursor->prices,
		.net_mask = rules->is_net ? UINT64_MAX : 0,
		.lane = cursor->lane,
	};

	/* An entry that is already there may turn out to be a leaf's, which is not for this loop.
	 */
	if (cursor->now > (uint64_t)latest ||
	    !find_scale(&scale, rules->trace, cursor->stream.epoch) ||
	    (event_closes(*next) && cursor->events.count && frames_is_entry(run.event - 1)))
		return false;
	while (next < end) {
		uint64_t word = *next;
		int64_t time = time_of(&scale, word);

		if ((word & UNUSUAL_KINDS) || time > latest)
			break;
		if (word & EXIT_BIT) {
			if (run.level < floor || (run.level[-1].state & PLAIN_UNLESS))
				break;
			advance(&run, run.level->cost, word, time);
			run.level--;
			add_exit(&run, run.frame--, (word & YIELD_BIT) * WALK_SUSPEND);
			next++;
			continue;
		}

		uint32_t id = event_operand(word), plain = id < id_count ? plain_ids[id] : 0;
		uint32_t flags = (word & YIELD_BIT) * WALK_RESUME;

		if (!plain || run.level->state >= deepest_state)
			break;
		advance(&run, plain % PLAIN_COSTS, word, time);
		if (++next < end && is_plain_exit(*next) &&
		    (time = time_of(&scale, *next)) <= latest)
			take_leaf(&run, plain / PLAIN_COSTS, flags, plain % PLAIN_COSTS, *next++,
				  time);
		else
			enter(&run, plain / PLAIN_COSTS, flags, plain % PLAIN_COSTS);
	}
	cursor->now = (uint64_t)run.now;
	cursor->net = run.net;
	cursor->levels.count = (size_t)(run.level + 1 - cursor->levels.items);
	cursor->wanted.count = cursor->shown = run.level->state / SELECT_LEVEL;
	cursor->events.count = (size_t)(run.event - cursor->events.items);
	cursor->stream.next = next;
	return next == end;
}
