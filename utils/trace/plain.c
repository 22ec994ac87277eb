#include "utils/trace/plain.h"

/* A call, a resume, a return and a suspension have neither of these bits in their kind. */
#define UNUSUAL_KINDS 0xau

/* What the loop changes. It is kept apart from the cursor so that it can be in registers. */
struct run {
	uint64_t now;
	struct net_clock net;
	struct cursor_level *level; /* these two are the innermost */
	struct cursor_frame *frame;
	struct walk_event *event; /* the next */
	uint32_t depth;
};

static inline void advance(struct run *run, const struct net_prices *prices, uint64_t quarter,
			   uint64_t time)
{
	run->net.debt += quarter;
	if (time > run->now) {
		run->net.paid += net_clock_pay(&run->net, prices, time - run->now);
		run->now = time;
	}
	run->net.debt += quarter;
}

static inline void enter(struct run *run, uint32_t function, uint32_t flags, uint32_t lane,
			 enum cost cost)
{
	run->level[1] = (struct cursor_level){ run->level->state + SELECT_LEVEL, cost };
	run->level++;
	*++run->frame = (struct cursor_frame){ .start = run->now,
					       .paid = run->net.paid,
					       .function = function,
					       .flags = flags,
					       .lane = lane };
	*run->event++ = (struct walk_event){ .time = run->now,
					     .function = function,
					     .depth = run->depth++,
					     .flags = flags,
					     .lane = lane };
}

static inline void leave(struct run *run, uint32_t how, bool is_leaf, bool is_net)
{
	struct cursor_frame *frame = run->frame--;
	uint64_t tracer = run->net.paid - frame->paid;
	uint64_t duration = run->now - frame->start - (is_net ? tracer : 0);

	if (is_leaf) {
		how |= WALK_LEAF;
		run->event[-1].flags |= how;
		run->event[-1].duration = duration;
		run->event[-1].tracer = tracer;
	}
	*run->event++ = (struct walk_event){
		.time = run->now,
		.duration = duration,
		.self = duration - frame->inside.duration,
		.tracer = tracer,
		.self_tracer = tracer - frame->inside.tracer,
		.function = frame->function,
		.depth = --run->depth,
		.flags = frame->flags | how | WALK_EXIT,
		.lane = frame->lane,
	};
	run->frame->inside.duration += duration;
	run->frame->inside.tracer += tracer;
	run->level--;
}

bool plain_take(struct cursor *cursor, const uint64_t *end)
{
	const struct walk_rules *rules = cursor->rules;
	const struct trace *trace = rules->trace;
	const struct net_prices *prices = &cursor->prices;
	const uint64_t *next = cursor->stream.next;
	const uint64_t latest =
		MIN(rules->to, rules->waits ? cursor->placing.wait.start : UINT64_MAX);
	const uint32_t max_depth = rules->select.max_depth ? rules->select.max_depth : UINT32_MAX;
	const struct cursor_level *floor =
		cursor->levels.items + MAX(MAX(cursor->lane_depth, cursor->borrowed), 1);
	struct run run = {
		.now = cursor->now,
		.net = cursor->net,
		.level = array_last(&cursor->levels),
		.frame = array_last(&cursor->wanted),
		.event = cursor->events.items + cursor->events.count,
		.depth = (uint32_t)cursor->shown,
	};
	bool is_leaf = cursor->events.count && frames_is_entry(run.event - 1);

	for (; next < end && !(*next & UNUSUAL_KINDS) && run.now <= latest; next++) {
		uint64_t word = *next;
		uint64_t time = trace_time(trace, event_ticks(word, cursor->stream.epoch));
		enum event_kind kind = event_kind(word);

		if (time > latest)
			break;
		if (event_opens(word)) {
			uint32_t function = trace_function(trace, event_operand(word));
			unsigned traits = rules->traits[function];

			if (!(traits & TRAIT_PLAIN) || run.depth >= max_depth)
				break;
			advance(&run, prices, prices->quarters[traits - TRAIT_PLAIN][kind], time);
			enter(&run, function, kind == EVENT_RESUME ? WALK_RESUME : 0, cursor->lane,
			      traits - TRAIT_PLAIN);
			is_leaf = true;
		} else {
			if (run.level < floor || (run.level[-1].state & PLAIN_UNLESS))
				break;
			advance(&run, prices, prices->quarters[run.level->cost][kind], time);
			leave(&run, kind == EVENT_SUSPEND ? WALK_SUSPEND : 0, is_leaf,
			      rules->is_net);
			is_leaf = false;
		}
	}
	cursor->now = run.now;
	cursor->net = run.net;
	cursor->levels.count = (size_t)(run.level + 1 - cursor->levels.items);
	cursor->wanted.count = cursor->shown = run.depth;
	cursor->events.count = (size_t)(run.event - cursor->events.items);
	cursor->stream.next = next;
	return next == end;
}
